// Ops on whole slices along one dimension of a table, such as an embedding.
#include "runtime/ops/index.h"

#include <span>

#include "runtime/gpu.h"
#include "runtime/ops/places.h"
#include "runtime/recorder.h"
#include "wick/ops.h"

namespace wick {
namespace {

// The places that an index of at most one dimension lists.
Places listed_places(const Op& op, const Tensor& table, int64_t dim, const Tensor& index) {
  op.check(index);
  if (index.dim() > 1) op.fail("the index must have at most one dimension, got ", index.sizes());
  const int64_t d = op.dim(dim, table.dim());
  return {d, index.numel(), {checked_indices(op, index, table.size(d))}};
}

// The same, after checking that `source` has a slice for each.
Places places_for(const Op& op, const Tensor& table, int64_t dim, const Tensor& index, const Tensor& source) {
  op.check(source);
  Places places = listed_places(op, table, dim, index);
  if (source.sizes() != places.picked_shape(table.sizes())) {
    op.fail("the index ", index.sizes(), " and the source ", source.sizes(), " do not fit dimension ", dim, " of ",
            table.sizes());
  }
  if (source.dtype() != table.dtype()) op.fail("the dtypes differ: ", table.dtype(), " and ", source.dtype());
  return places;
}

}  // namespace

Tensor checked_indices(const Op& op, const Tensor& indices, int64_t size, std::optional<int64_t> ignored) {
  op.check(indices);
  if (indices.is_floating_point() || indices.dtype() == kBool)
    op.fail("expected integer indices, got ", indices.dtype());
  if (indices.is_cuda() && size > 0) return cuda::guard_indices(op.name(), indices.contiguous(), size, ignored);
  Tensor result = indices.to(TensorOptions(kCPU).dtype(kInt64)).contiguous();
  for (const int64_t index : std::span(static_cast<const int64_t*>(first_element(result)), result.numel())) {
    if ((index < 0 || index >= size) && index != ignored) op.fail("index ", index, " is out of range for size ", size);
  }
  if (recorder != nullptr) recorder->check_range(result, size, ignored);
  return result.to(op.device());
}

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  const Op op("index_select", input);
  return pick_slices(op, input, listed_places(op, input, dim, index));
}

Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx) {
  const Op op("embedding", weight);
  op.check(indices);
  if (weight.dim() != 2) op.fail("the weight must be a matrix, got ", weight.sizes());
  if (padding_idx < -1 || padding_idx >= weight.size(0)) {
    op.fail("padding_idx ", padding_idx, " is out of range for ", weight.sizes());
  }
  return pick_slices(op, weight, {0, indices.sizes(), {checked_indices(op, indices, weight.size(0))}}, padding_idx);
}

Tensor embedding_renorm_(const Tensor& weight, const Tensor& indices, double max_norm, double norm_type) {
  const Op op("embedding_renorm_", weight);
  const NoGradGuard no_grad;
  const Tensor listed = zeros(weight.size(0), weight.options().dtype(kBool));
  const Tensor ids =
      nonzero(scatter(listed, 0, checked_indices(op, indices, weight.size(0)).flatten(), true)).flatten();  // each once
  const Tensor rows = op.widen(embedding(weight, ids));
  const Tensor norms = norm(rows, norm_type, 1, true);
  const Tensor too_long = (norms > max_norm).squeeze(1);
  if (!any(too_long).item<bool>()) return weight;
  return weight.index_copy_(0, ids.index({too_long}),
                            (rows * max_norm / (norms + 1e-7)).index({too_long}).to(weight.dtype()));
}

Tensor index_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  const Op op("index_add", input);
  return write_to_copy(op, add_slices, input, places_for(op, input, dim, index, source), source);
}

Tensor index_copy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  const Op op("index_copy", input);
  return write_to_copy(op, copy_slices, input, places_for(op, input, dim, index, source), source);
}

const Tensor& Tensor::index_add_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Op op("index_add_", *this);
  write_in_place(op, add_slices, *this, places_for(op, *this, dim, index, source), source);
  return *this;
}

const Tensor& Tensor::index_copy_(int64_t dim, const Tensor& index, const Tensor& source) const {
  const Op op("index_copy_", *this);
  write_in_place(op, copy_slices, *this, places_for(op, *this, dim, index, source), source);
  return *this;
}

}  // namespace wick
