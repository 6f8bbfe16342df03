// Runs the indexing kernels on tensors. Picking slices and adding them back are each other's gradient.
#include "runtime/ops/places.h"

#include <array>

#include "kernels/index/index.h"
#include "runtime/autograd/views.h"
#include "runtime/recorder.h"
#include "wick/cuda.h"
#include "wick/ops.h"

namespace wick {
namespace {

using kernels::IndexArgs;

class SavedPlaces {
 public:
  explicit SavedPlaces(const Places& places) : dim_(places.dim), shape_(places.shape) {
    for (const Tensor& positions : places.positions) positions_.emplace_back(positions);
  }

  Places operator*() const {
    Places places{dim_, shape_};
    for (const Saved& positions : positions_) places.positions.push_back(*positions);
    return places;
  }

 private:
  int64_t dim_;
  Shape shape_;
  std::vector<Saved> positions_;
};

// One index for each place, and what it counts in: its position along a single dimension, or else its offset.
Tensor set_indices(const Op& op, IndexArgs& args, const Layout& table, const Places& places) {
  Tensor indices;
  if (places.positions.size() == 1) {
    indices = places.positions[0];
    args.size = table.sizes[places.dim];
    args.table_step = table.strides[places.dim];
  } else {
    indices = zeros({}, TensorOptions(kInt64).device(op.device()));
    args.size = args.table_step = 1;
    for (int64_t d = places.dim; d < places.end(); ++d) {
      indices = add(indices, places.positions[d - places.dim], table.strides[d]);
      args.size += (table.sizes[d] - 1) * table.strides[d];
    }
  }
  args.count = places.shape.numel();
  indices = (indices.numel() == args.count ? indices : indices.expand(places.shape)).contiguous();
  args.indices = input_indices(indices);
  return indices;
}

// Describes a slice from its last dimension on, with as few dimensions as the table's strides allow.
void set_slice(IndexArgs& args, const Layout& table, const Places& places) {
  int64_t picked_stride = 1;
  const auto add_dim = [&](int64_t d) {
    const IndexArgs::Dim dim{table.sizes[d], table.strides[d], picked_stride};
    picked_stride *= dim.size;
    if (dim.size == 1) return;
    if (dim.table_stride == args.inner && dim.picked_stride == args.inner) {
      args.inner *= dim.size;
      return;
    }
    args.outer *= dim.size;
    IndexArgs::Dim* last = args.rank > 0 ? &args.dims[args.rank - 1] : nullptr;
    if (last != nullptr && dim.table_stride == last->size * last->table_stride &&
        dim.picked_stride == last->size * last->picked_stride) {
      last->size *= dim.size;
    } else {
      args.dims[args.rank++] = dim;
    }
  };
  for (int64_t d = std::ssize(table.sizes); d-- > places.end();) add_dim(d);
  args.picked_step = picked_stride;
  picked_stride *= args.count;
  for (int64_t d = places.dim; d-- > 0;) add_dim(d);
}

// One of `from` and `to` is the table, and the other its contiguous slices.
void run(const Op& op, const kernels::Kernel<IndexArgs>& kernel, const Tensor& from, const Tensor& to,
         const Layout& table, const Places& places) {
  IndexArgs args{.in = input(from), .out = output(to)};
  if (from.numel() == 0 || to.numel() == 0) return;
  const Tensor indices = set_indices(op, args, table, places);
  set_slice(args, table, places);
  op.run(kernel, args);
}

// Whether each slice is the last that goes to its place. Writing the slices' numbers shows which those are.
Tensor stayed(const Op& op, const Shape& table, const Places& places) {
  const Places alone{0, places.shape, places.positions};
  const Tensor numbers = arange(places.shape.numel(), op.device()).view(places.shape);
  const Tensor winners = op.empty(table.slice(places.dim, places.positions.size()), kInt64);
  Tensor last = pick_slices(op, copy_slices(op, winners, {}, alone, numbers), alone) == numbers;
  for (int64_t d = places.end(); d < std::ssize(table); ++d) last = last.unsqueeze(-1);
  return last;
}

}  // namespace

Shape Places::picked_shape(const Shape& table) const {
  Shape picked = table.slice(0, dim);
  for (const int64_t size : shape) picked.push_back(size);
  for (const int64_t size : table.slice(end())) picked.push_back(size);
  return picked;
}

Tensor pick_slices(const Op& op, const Tensor& table, const Places& places, int64_t frozen) {
  const Tensor y = op.empty(places.picked_shape(table.sizes()), table.dtype());
  // Long runs are faster to pick, and worth a copy that is no larger than the result.
  const Tensor from = table.numel() <= y.numel() ? table.detach().contiguous() : table;
  run(op, kernels::index_select, from, y, from.impl().layout, places);
  return op.record(y, {table}, [frozen, saved = SavedPlaces(places)](const Tensor& dy, const Node& node) {
    const Places where = *saved;
    const Tensor d_table = add_slices(Op("index_add", dy), zeros(node.inputs[0].sizes, dy.options()), {}, where, dy);
    if (frozen >= 0) d_table.select(where.dim, frozen).zero_();
    return Grads{d_table};
  });
}

Tensor add_slices(const Op& op, const Tensor& values, const Tensor& table, const Places& places, const Tensor& slices) {
  run(op, kernels::index_add, slices.detach().contiguous(), values, values.impl().layout, places);
  return op.record(values, {table, slices}, [op, saved = SavedPlaces(places)](const Tensor& dy, const Node& node) {
    return Grads{dy, node.needs(1) ? pick_slices(op, dy, *saved) : Tensor()};
  });
}

Tensor copy_slices(const Op& op, const Tensor& values, const Tensor& table, const Places& places,
                   const Tensor& slices) {
  run(op, kernels::index_copy, slices.detach().contiguous(), values, values.impl().layout, places);
  return op.record(values, {table, slices}, [op, saved = SavedPlaces(places)](const Tensor& dy, const Node& node) {
    const Places at = *saved;
    Grads grads(2);
    if (node.needs(0))
      grads[0] = write_to_copy(op, copy_slices, dy, at, zeros(at.picked_shape(dy.sizes()), dy.options()));
    if (node.needs(1)) grads[1] = where(stayed(op, dy.sizes(), at), pick_slices(op, dy, at), 0);
    return grads;
  });
}

Tensor write_to_copy(const Op& op, WriteSlices& write, const Tensor& table, const Places& places,
                     const Tensor& slices) {
  return write(op, table.detach().clone(MemoryFormat::Contiguous), table, places, slices);
}

void write_in_place(const Op& op, WriteSlices& write, const Tensor& table, Places places, const Tensor& slices) {
  const bool recorded = table.is_floating_point() && should_record(std::array{table, slices});
  check_writable(op, table, recorded);
  // A GPU reports a bad index at the next wait, which must come before anything is overwritten.
  if (table.is_cuda()) cuda::current_stream(table.device()).synchronize();
  const auto apart = [&](const Tensor& x) { return may_overlap(x, table) ? x.clone() : x; };
  for (Tensor& positions : places.positions) positions = apart(positions);
  const Tensor result = write(op, table.detach(), table, places, apart(slices));
  if (recorded) record_overwrite(table, result);
}

}  // namespace wick
