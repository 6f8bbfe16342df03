// Ops that pick or place single elements, and that find where those are.
#include <algorithm>
#include <span>

#include "runtime/ops/index.h"
#include "runtime/ops/map.h"
#include "runtime/ops/places.h"

namespace wick {
namespace {

// Each element of `index` stands for its own place, but with its value as the position along `dim`.
Places element_places(const Op& op, const Tensor& input, int64_t dim, const Tensor& index) {
  op.check(index);
  const int64_t d = op.dim(dim, std::max<int64_t>(input.dim(), 1));
  bool fits = index.dim() == input.dim();
  for (int64_t i = 0; fits && i < input.dim(); ++i) fits = i == d || index.size(i) <= input.size(i);
  if (!fits)
    op.fail("the index ", index.sizes(), " does not fit the input ", input.sizes(), " outside dimension ", dim);

  const Tensor given = checked_indices(op, index, input.dim() == 0 ? 1 : input.size(d));
  Places places{0, index.sizes()};
  for (int64_t i = 0; i < input.dim(); ++i) {
    Shape along = index.size(i);
    for (int64_t after = i + 1; after < input.dim(); ++after) along.push_back(1);
    places.positions.push_back(i == d ? given : arange(index.size(i), op.device()).view(along));
  }
  return places;
}

// The source may be larger than the index, and then only its corner counts.
Tensor corner_of(const Op& op, const Tensor& input, const Places& places, const Tensor& source) {
  op.check(source);
  const Shape& shape = places.shape;
  bool fits = std::ssize(shape) == source.dim();
  for (int64_t d = 0; fits && d < source.dim(); ++d) fits = shape[d] <= source.size(d);
  if (!fits) op.fail("the index ", shape, " does not fit the source ", source.sizes());
  if (source.dtype() != input.dtype()) op.fail("the dtypes differ: ", input.dtype(), " and ", source.dtype());
  Tensor corner = source;
  for (int64_t d = 0; d < source.dim(); ++d) {
    if (shape[d] < source.size(d)) corner = corner.narrow(d, 0, shape[d]);
  }
  return corner;
}

Tensor scatter_to_copy(const Op& op, WriteSlices& write, const Tensor& input, int64_t dim, const Tensor& index,
                       const Tensor& source) {
  const Places places = element_places(op, input, dim, index);
  return write_to_copy(op, write, input, places, corner_of(op, input, places, source));
}

const Tensor& scatter_in_place(const Op& op, WriteSlices& write, const Tensor& target, int64_t dim, const Tensor& index,
                               const Tensor& source) {
  const Places places = element_places(op, target, dim, index);
  write_in_place(op, write, target, places, corner_of(op, target, places, source));
  return target;
}

Tensor value_for_each(const Op& op, const Tensor& input, const Tensor& index, Scalar value) {
  op.check(index);
  return full({}, value, input.options()).expand(index.sizes());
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
  const Op op("gather", input);
  return pick_slices(op, input, element_places(op, input, dim, index));
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_to_copy(Op("scatter", input), copy_slices, input, dim, index, source);
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, Scalar value) {
  return scatter(input, dim, index, value_for_each(Op("scatter", input), input, index, value));
}

Tensor scatter_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  return scatter_to_copy(Op("scatter_add", input), add_slices, input, dim, index, source);
}

const Tensor& Tensor::scatter_(int64_t dim, const Tensor& index, const Tensor& source) const {
  return scatter_in_place(Op("scatter_", *this), copy_slices, *this, dim, index, source);
}

const Tensor& Tensor::scatter_(int64_t dim, const Tensor& index, Scalar value) const {
  return scatter_(dim, index, value_for_each(Op("scatter_", *this), *this, index, value));
}

const Tensor& Tensor::scatter_add_(int64_t dim, const Tensor& index, const Tensor& source) const {
  return scatter_in_place(Op("scatter_add_", *this), add_slices, *this, dim, index, source);
}

// The size of the result depends on the values, so the host must wait for their count.
Tensor nonzero(const Tensor& input) {
  const Op op("nonzero", input);
  if (input.is_cuda()) return nonzero_by_ops(input);
  const Tensor flags = input.to(kBool).contiguous();
  const std::span set(static_cast<const uint8_t*>(flags.data_ptr()), flags.numel());
  Tensor result = op.empty({std::ssize(set) - std::count(set.begin(), set.end(), 0), input.dim()}, kInt64);
  auto* row = result.data_ptr<int64_t>();
  for (int64_t i = 0; i < std::ssize(set); ++i) {
    if (set[i] == 0) continue;
    for (int64_t d = input.dim(), rest = i; d-- > 0;) row[d] = kernels::take(rest, input.sizes()[d]);
    row += input.dim();
  }
  return result;
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  const Op op("masked_select", input);
  op.check(mask);
  if (mask.dtype() != kBool) op.fail("the mask must be bool, got ", mask.dtype());
  const Shape shape = broadcast_shapes(op, input.sizes(), mask.sizes());
  return input.expand(shape).index({mask.expand(shape)});
}

Tensor one_hot(const Tensor& indices, int64_t num_classes) {
  const Op op("one_hot", indices);
  const Tensor classes = checked_indices(op, indices, num_classes == -1 ? INT64_MAX : num_classes);
  if (num_classes == -1 && classes.numel() == 0) op.fail("with no indices, the number of classes must be given");
  if (num_classes == -1) num_classes = amax(classes).item<int64_t>() + 1;
  Shape shape = classes.sizes();
  shape.push_back(num_classes);
  const Tensor codes = zeros(shape, classes.options());
  const Places places = element_places(op, codes, -1, classes.unsqueeze(-1));
  return copy_slices(op, codes, {}, places, ones(places.shape, codes.options()));
}

}  // namespace wick
