// Operators that read and write elements at the places that a tensor lists.
#include <algorithm>
#include <unordered_map>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

using indexing::Index;

// Indices with the negative ones counted from the end. Those out of range stay, so that an error can name them.
Tensor from_start(const Tensor& indices, int64_t size) {
  return where(logical_and(indices < 0, indices >= -size), indices + size, indices);
}

Run prepare_gather(Setup& node) {
  return [given = node.integer("axis", 0)](Call& c) {
    const Tensor x = c[0];
    const int64_t axis = axis_in(given, x.dim());
    if (shape_of(c, 1).empty()) return c.set(x.select(axis, integer_at(c, 1)));
    const Tensor indices = indices_at(c, 1);
    c.set(index_select(x, axis, from_start(indices, x.size(axis)).flatten()).unflatten(axis, indices.sizes()));
  };
}

Run prepare_gather_elements(Setup& node) {
  return [axis = node.integer("axis", 0)](Call& c) {
    const Tensor x = c[0];
    c.set(gather(x, axis, from_start(indices_at(c, 1), x.size(axis_in(axis, x.dim())))));
  };
}

// How many dimensions each tuple of [..., k] indexes, after the first `batch` of `x`.
int64_t tuple_length(const Tensor& x, const Tensor& indices, int64_t batch) {
  if (batch >= std::min(x.dim(), indices.dim()) || indices.size(-1) > x.dim() - batch ||
      x.sizes().slice(0, batch) != indices.sizes().slice(0, batch)) {
    stop("the indices ", indices.sizes(), " do not fit the data ", x.sizes());
  }
  return indices.size(-1);
}

// The shape of the slices that such tuples name.
Shape slices_shape(const Tensor& x, const Tensor& indices, int64_t batch) {
  Shape shape = indices.sizes().slice(0, indices.dim() - 1);
  for (const int64_t size : x.sizes().slice(batch + indices.size(-1))) shape.push_back(size);
  return shape;
}

Run prepare_gather_nd(Setup& node) {
  const int64_t batch = node.integer("batch_dims", 0);
  if (batch < 0) node.refuse("with batch_dims = ", batch);
  return [batch](Call& c) {
    const Tensor x = c[0], indices = indices_at(c, 1);
    const int64_t length = tuple_length(x, indices, batch);
    if (length == 0) stop("the tuples of indices are empty");
    const int64_t batches = x.sizes().slice(0, batch).numel();
    const int64_t count = indices.sizes().slice(batch, indices.dim() - 1 - batch).numel();
    std::vector<Index> places;
    if (batch > 0) places.emplace_back(arange(batches, x.device()).unsqueeze(1));
    for (const Tensor& along : indices.reshape({batches, count, length}).unbind(2)) places.emplace_back(along);
    c.set((batch > 0 ? x.flatten(0, batch - 1) : x).index(places).reshape(slices_shape(x, indices, batch)));
  };
}

enum class Reduction : uint8_t { kNone, kAdd, kMul, kMax, kMin, kMean };

Reduction reduction_of(Setup& node) {
  return static_cast<Reduction>(node.choice("reduction", {"none", "add", "mul", "max", "min", "mean"}));
}

// `table` with row i of `updates` combined into row rows[i].
Tensor reduce_rows(const Tensor& table, const Tensor& rows, const Tensor& updates, Reduction reduction) {
  if (reduction == Reduction::kAdd && table.dtype() != kBool) return index_add(table, 0, rows, updates);
  if (reduction == Reduction::kMean) {
    if (table.dtype() == kBool) stop("bools have no mean");
    const DType wide = table.is_floating_point() ? kFloat64 : kInt64;
    const Tensor sums = index_add(table.to(wide), 0, rows, updates.to(wide));
    Tensor counts = index_add(rows.new_ones(table.size(0)), 0, rows, ones_like(rows));
    while (counts.dim() < table.dim()) counts = counts.unsqueeze(-1);
    return (table.is_floating_point() ? sums / counts : sums.floor_divide(counts)).to(table.dtype());
  }
  // Round n takes the nth update of each row, so that no round writes to a row twice.
  std::vector<std::vector<int64_t>> rounds;
  std::unordered_map<int64_t, size_t> seen;
  int64_t update = 0;
  for (const int64_t row : rows.to_vector<int64_t>()) {
    const size_t round = seen[row]++;
    if (round == rounds.size()) rounds.emplace_back();
    rounds[round].push_back(update++);
  }
  const Tensor result = table.clone(MemoryFormat::Contiguous);
  for (const std::vector<int64_t>& round : rounds) {
    const Tensor chosen = tensor(round, table.device()), places = index_select(rows, 0, chosen);
    const Tensor a = index_select(result, 0, places), b = index_select(updates, 0, chosen);
    result.index_copy_(0, places,
                       (reduction == Reduction::kMul   ? mul
                        : reduction == Reduction::kMin ? minimum
                                                       : maximum)(a, b));
  }
  return result;
}

Tensor updates_for(const Call& c, const Shape& shape) {
  const Tensor updates = c[2];
  check_same_dtype(c[0], updates);
  if (updates.sizes() != shape) stop("the updates must be ", shape, ", not ", updates.sizes());
  return updates.to(c[0].dtype());
}

Run prepare_scatter_elements(Setup& node) {
  return [axis = node.integer("axis", 0), reduction = reduction_of(node)](Call& c) {
    const Tensor x = c[0];
    const Tensor indices = from_start(indices_at(c, 1), x.size(axis_in(axis, x.dim())));
    const Tensor updates = updates_for(c, indices.sizes());
    if (reduction == Reduction::kNone) return c.set(scatter(x, axis, indices, updates));
    const Tensor rows = gather(arange(x.numel(), x.device()).view(x.sizes()), axis, indices);
    c.set(reduce_rows(x.flatten(), rows.flatten(), updates.flatten(), reduction).view(x.sizes()));
  };
}

Run prepare_scatter_nd(Setup& node) {
  return [reduction = reduction_of(node)](Call& c) {
    Tensor x = c[0], indices = indices_at(c, 1);
    const int64_t length = tuple_length(x, indices, 0), count = indices.sizes().slice(0, indices.dim() - 1).numel();
    Shape shape = x.sizes().slice(length);
    shape.insert(0, count);
    const Tensor updates = updates_for(c, slices_shape(x, indices, 0)).reshape(shape);
    // An empty tuple names the whole tensor.
    if (length == 0) x = x.unsqueeze(0);
    indices = length == 0 ? indices.new_zeros({count, 1}) : indices.reshape({count, length});
    std::vector<Index> places;
    for (const Tensor& along : indices.unbind(1)) places.emplace_back(along);
    if (reduction == Reduction::kNone) return c.set(x.clone().index_put_(places, updates).view(shape_of(c, 0)));
    const Shape indexed = x.sizes().slice(0, places.size());
    const Tensor rows = arange(indexed.numel(), x.device()).view(indexed).index(places);
    c.set(reduce_rows(x.flatten(0, indices.size(1) - 1), rows, updates, reduction).view(shape_of(c, 0)));
  };
}

// Writes new tokens into a copy of a KV cache, from a position of its own for each sequence of the batch.
Run prepare_tensor_scatter(Setup& node) {
  return [given = node.integer("axis", -2), is_circular = node.choice("mode", {"linear", "circular"}) == 1](Call& c) {
    const Tensor cache = c[0], update = c[1];
    const int64_t axis = axis_in(given, cache.dim()), room = cache.size(axis);
    check_same_dtype(cache, update);
    Shape others = update.sizes();
    if (update.dim() == cache.dim() && others[axis] <= room) others[axis] = room;
    if (axis == 0 || others != cache.sizes()) {
      stop("the update ", update.sizes(), " does not fit the cache ", cache.sizes(), " along the axis ", axis);
    }
    const Tensor starts = c.has(2) ? indices_at(c, 2) : zeros(cache.size(0), cache.options().dtype(kInt64));
    if (starts.sizes() != Shape(cache.size(0)))
      stop("expected a write index for each of ", cache.size(0), " sequences");
    if (update.numel() == 0) return c.set(cache);
    Tensor positions = starts.unsqueeze(1) + arange(update.size(axis), cache.device());
    if (is_circular) positions = positions.remainder(room);
    const Tensor result = cache.clone();
    result.movedim(axis, 1).index_put_({arange(cache.size(0), cache.device()).unsqueeze(1), positions},
                                       update.movedim(axis, 1));
    c.set(result);
  };
}

Run prepare_reverse_sequence(Setup& node) {
  const bool batch_is_second = node.flag("batch_axis", true);
  if (node.flag("time_axis") == batch_is_second) node.refuse("with one axis for both time and the batch");
  return [batch_is_second](Call& c) {
    const Tensor x = batch_is_second ? c[0] : c[0].transpose(0, 1), lengths = indices_at(c, 1);
    if (lengths.sizes() != Shape(x.size(1))) stop("expected a length for each of ", x.size(1), " sequences");
    for (const int64_t length : c.integers(1)) {
      if (length < 0 || length > x.size(0)) stop("a sequence of ", x.size(0), " steps cannot have the length ", length);
    }
    const Tensor times = arange(x.size(0), x.device()).unsqueeze(1);
    const Tensor y = x.index({where(times < lengths, lengths - 1 - times, times), arange(x.size(1), x.device())});
    c.set(batch_is_second ? y : y.transpose(0, 1));
  };
}

// An index that is out of range matches no class.
Run prepare_one_hot(Setup& node) {
  return [given = node.integer("axis", -1), wraps = node.opset() >= 11](Call& c) {
    const Tensor indices = c[0].to(kInt64), values = c[2];
    const auto classes = c.number(1).to<double>();
    if (!(classes >= 1 && classes < 0x1p48)) stop("the depth cannot be ", classes);
    if (values.sizes() != Shape(2)) stop("the values must be [off, on], not of the shape ", values.sizes());
    const auto depth = static_cast<int64_t>(classes);
    const int64_t axis = axis_in(given, indices.dim() + 1);
    Tensor along = arange(depth, indices.device());
    for (int64_t d = axis; d < indices.dim(); ++d) along = along.unsqueeze(-1);
    c.set(where((wraps ? from_start(indices, depth) : indices).unsqueeze(axis) == along, values[1], values[0]));
  };
}

Run prepare_trilu(Setup& node) {
  return [upper = node.flag("upper", true)](Call& c) {
    c.set((upper ? triu : tril)(c[0], c.has(1) ? integer_at(c, 1) : 0));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Gather, 1, {2}, prepare_gather);
WICK_ONNX_OPERATOR(GatherElements, 11, {2}, prepare_gather_elements);
WICK_ONNX_OPERATOR(GatherND, 11, {2}, prepare_gather_nd);
WICK_ONNX_OPERATOR(OneHot, 9, {3}, prepare_one_hot);
WICK_ONNX_OPERATOR(ReverseSequence, 10, {2}, prepare_reverse_sequence);
WICK_ONNX_OPERATOR(Scatter, 9, {3}, prepare_scatter_elements);
WICK_ONNX_OPERATOR(ScatterElements, 11, {3}, prepare_scatter_elements);
WICK_ONNX_OPERATOR(ScatterND, 11, {3}, prepare_scatter_nd);
WICK_ONNX_OPERATOR(TensorScatter, 24, {2, 3}, prepare_tensor_scatter);
WICK_ONNX_OPERATOR(Trilu, 14, {1, 2}, prepare_trilu);

}  // namespace wick::onnx
