// Ops on whole slices of a table, such as an embedding. Picking slices and adding them back are each other's gradient.
#include "runtime/ops/index.h"

#include <span>

#include "kernels/index/index.h"
#include "runtime/gpu.h"
#include "wick/ops.h"

namespace wick {
namespace {

kernels::IndexArgs index_arguments(const Shape& table, int64_t dim, const Tensor& indices, const Tensor& from,
                                   const Tensor& to) {
  return {.outer = table.slice(0, dim).numel(),
          .size = table[dim],
          .count = indices.numel(),
          .inner = table.slice(dim + 1).numel(),
          .indices = indices.data_ptr<int64_t>(),
          .in = input(from),
          .out = output(to)};
}

// A table of zeros, int64 or at least float32, with each slice added at its index.
Tensor add_slices(const Tensor& slices, int64_t dim, const Tensor& indices, const Shape& shape) {
  const Op op("index_add", slices);
  const Tensor table = op.empty(shape, slices.is_floating_point() ? accumulator_dtype(slices.dtype()) : kInt64).zero_();
  op.run(kernels::index_add, index_arguments(shape, dim, indices, slices.detach().contiguous(), table));
  return op.record(table, {slices}, [dim, indices = Saved(indices)](const Tensor& dy, const Node& node) {
    return Grads{index_select(dy, dim, (*indices).flatten()).view(node.inputs[0].sizes)};
  });
}

// The result has the shape `shape`, and slice `frozen` of the table gets no gradient.
Tensor pick_slices(const Op& op, const Tensor& table, int64_t dim, const Tensor& index, const Shape& shape,
                   int64_t frozen = -1) {
  const Tensor indices = checked_indices(op, index, table.size(dim));
  const Tensor y = op.empty(shape, table.dtype());
  op.run(kernels::index_select, index_arguments(table.sizes(), dim, indices, table.detach().contiguous(), y));
  return op.record(y, {table}, [dim, frozen, indices = Saved(indices)](const Tensor& dy, const Node& node) {
    const Tensor d_table = add_slices(dy, dim, *indices, node.inputs[0].sizes);
    if (frozen >= 0) d_table.select(dim, frozen).zero_();
    return Grads{d_table};
  });
}

// Checks the arguments of index_add or index_copy, and gives the indices in one dimension.
Tensor checked_places(const Op& op, const Tensor& table, int64_t dim, const Tensor& index, const Tensor& source) {
  op.check(index);
  op.check(source);
  Shape expected = table.sizes();
  expected[dim] = index.numel();
  if (index.dim() > 1 || source.sizes() != expected) {
    op.fail("the index ", index.sizes(), " and the source ", source.sizes(), " do not fit dimension ", dim, " of ",
            table.sizes());
  }
  if (source.dtype() != table.dtype()) op.fail("the dtypes differ: ", table.dtype(), " and ", source.dtype());
  return checked_indices(op, index, table.size(dim)).flatten();
}

}  // namespace

Tensor checked_indices(const Op& op, const Tensor& indices, int64_t size, std::optional<int64_t> ignored) {
  op.check(indices);
  if (indices.is_floating_point() || indices.dtype() == kBool)
    op.fail("expected integer indices, got ", indices.dtype());
  if (indices.is_cuda() && size > 0) return cuda::guard_indices(op.name(), indices.contiguous(), size, ignored);
  Tensor result = indices.to(TensorOptions(kCPU).dtype(kInt64)).contiguous();
  for (const int64_t index : std::span(result.data_ptr<int64_t>(), result.numel())) {
    if ((index < 0 || index >= size) && index != ignored) op.fail("index ", index, " is out of range for size ", size);
  }
  return result.to(op.device());
}

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  const Op op("index_select", input);
  op.check(index);
  if (index.dim() > 1) op.fail("the index must have at most one dimension, got ", index.sizes());
  const int64_t d = op.dim(dim, input.dim());
  Shape shape = input.sizes();
  shape[d] = index.numel();
  return pick_slices(op, input, d, index, shape);
}

Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx) {
  const Op op("embedding", weight);
  op.check(indices);
  if (weight.dim() != 2) op.fail("the weight must be a matrix, got ", weight.sizes());
  if (padding_idx < -1 || padding_idx >= weight.size(0)) {
    op.fail("padding_idx ", padding_idx, " is out of range for ", weight.sizes());
  }
  Shape shape = indices.sizes();
  shape.push_back(weight.size(1));
  return pick_slices(op, weight, 0, indices, shape, padding_idx);
}

Tensor index_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  const Op op("index_add", input);
  const int64_t d = op.dim(dim, input.dim());
  const Tensor indices = checked_places(op, input, d, index, source);
  return (input + add_slices(source, d, indices, input.sizes())).to(input.dtype());
}

Tensor index_copy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  const Op op("index_copy", input);
  const int64_t d = op.dim(dim, input.dim());
  const Tensor indices = checked_places(op, input, d, index, source);
  const Tensor y = input.detach().clone(MemoryFormat::Contiguous);
  op.run(kernels::index_copy, index_arguments(y.sizes(), d, indices, source.detach().contiguous(), y));

  return op.record(y, {input, source}, [d, saved = Saved(indices)](const Tensor& dy) {
    // A slice that a later one overwrote gets no gradient. Placing the slices' numbers shows which stayed.
    const Tensor places = *saved;
    const Tensor numbers = arange(places.numel(), places.options());
    const Tensor winners = index_copy(zeros(dy.size(d), places.options()), 0, places, numbers);
    Tensor stayed = index_select(winners, 0, places) == numbers;
    for (int64_t after = d + 1; after < dy.dim(); ++after) stayed = stayed.unsqueeze(-1);
    const Tensor picked = index_select(dy, d, places);
    return Grads{index_copy(dy, d, places, zeros_like(picked)), where(stayed, picked, 0)};
  });
}

}  // namespace wick
