// Ops that pick or place single elements. Each is an op on slices of the flattened tensor.
#include <algorithm>

#include "runtime/autograd/views.h"
#include "runtime/ops/index.h"
#include "runtime/ops/map.h"

namespace wick {
namespace {

// The row-major position in `input` that each element of `index` stands for, in one dimension.
Tensor flat_positions(const Op& op, const Tensor& input, int64_t dim, const Tensor& index) {
  op.check(index);
  const int64_t d = op.dim(dim, std::max<int64_t>(input.dim(), 1));
  bool fits = index.dim() == input.dim();
  for (int64_t i = 0; fits && i < input.dim(); ++i) fits = i == d || index.size(i) <= input.size(i);
  if (!fits)
    op.fail("the index ", index.sizes(), " does not fit the input ", input.sizes(), " outside dimension ", dim);
  if (input.dim() == 0) return checked_indices(op, index, 1).flatten();

  const Shape strides = Layout::contiguous(input.sizes()).strides;
  Tensor starts = zeros({}, TensorOptions(kInt64).device(op.device()));
  for (int64_t i = 0; i < input.dim(); ++i) {
    starts = add(starts.unsqueeze(-1), arange(i == d ? 1 : index.size(i), starts.options()), strides[i]);
  }
  return add(starts, checked_indices(op, index, input.size(d)), strides[d]).flatten();
}

using Place = Tensor (*)(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source);

// The source may be larger than the index, and then only its corner counts.
Tensor place_elements(const Op& op, Place place, const Tensor& input, int64_t dim, const Tensor& index,
                      const Tensor& source) {
  op.check(source);
  const Tensor positions = flat_positions(op, input, dim, index);
  bool fits = index.dim() == source.dim();
  for (int64_t d = 0; fits && d < index.dim(); ++d) fits = index.size(d) <= source.size(d);
  if (!fits) op.fail("the index ", index.sizes(), " does not fit the source ", source.sizes());
  if (source.dtype() != input.dtype()) op.fail("the dtypes differ: ", input.dtype(), " and ", source.dtype());
  Tensor corner = source;
  for (int64_t d = 0; d < index.dim(); ++d) {
    if (index.size(d) < source.size(d)) corner = corner.narrow(d, 0, index.size(d));
  }
  return as_new_tensor(place(input.flatten(), 0, positions, corner.flatten()).view(input.sizes()));
}

// Counting the values that are set gives each its row of the result. The others go to a spare row in front.
Tensor nonzero_by_ops(const Tensor& input) {
  const Tensor set = (input != 0).flatten();
  const Tensor rows = cumsum(set, 0) * set;
  const auto count = sum(set).item<int64_t>();
  const Tensor result = empty({count, input.dim()}, rows.options());
  for (int64_t d = 0; d < input.dim(); ++d) {
    const Tensor along = arange(input.size(d), rows.options()).unsqueeze(1);
    const Tensor coordinates =
        along.expand({input.sizes().slice(0, d).numel(), -1, input.sizes().slice(d + 1).numel()});
    result.select(1, d) = index_copy(zeros(count + 1, rows.options()), 0, rows, coordinates.flatten()).slice(0, 1);
  }
  return result;
}

}  // namespace

Tensor gather(const Tensor& input, int64_t dim, const Tensor& index) {
  const Tensor positions = flat_positions(Op("gather", input), input, dim, index);
  return as_new_tensor(index_select(input.flatten(), 0, positions).view(index.sizes()));
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return place_elements(Op("scatter", input), index_copy, input, dim, index, source);
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, Scalar value) {
  Op("scatter", input).check(index);
  return scatter(input, dim, index, full({}, value, input.options()).expand(index.sizes()));
}

Tensor scatter_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return place_elements(Op("scatter_add", input), index_add, input, dim, index, source);
}

// The size of the result depends on the values, so the host must wait for their count.
Tensor nonzero(const Tensor& input) {
  const Op op("nonzero", input);
  if (input.is_cuda()) return nonzero_by_ops(input);
  const std::vector<bool> set = (input != 0).to_vector<bool>();
  const Shape strides = Layout::contiguous(input.sizes()).strides;
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < std::ssize(set); ++i) {
    for (size_t d = 0; set[i] && d < strides.size(); ++d) indices.push_back(i / strides[d] % input.sizes()[d]);
  }
  return tensor(indices, op.device()).view({std::count(set.begin(), set.end(), true), input.dim()});
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  const Op op("masked_select", input);
  op.check(mask);
  if (mask.dtype() != kBool) op.fail("the mask must be bool, got ", mask.dtype());
  const Shape shape = broadcast_shapes(op, input.sizes(), mask.sizes());
  return input.expand(shape).flatten().index({mask.expand(shape).flatten()});
}

Tensor one_hot(const Tensor& indices, int64_t num_classes) {
  const Op op("one_hot", indices);
  const Tensor classes = checked_indices(op, indices, num_classes == -1 ? INT64_MAX : num_classes);
  if (num_classes == -1 && classes.numel() == 0) op.fail("with no indices, the number of classes must be given");
  if (num_classes == -1) num_classes = amax(classes).item<int64_t>() + 1;
  return (classes.unsqueeze(-1) == arange(num_classes, classes.options())).to(kInt64);
}

}  // namespace wick
