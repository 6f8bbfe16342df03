// The filters of Resize and of the samplers, in differentiable ops.
#include "onnx/operators/taps.h"

#include <cmath>

#include "onnx/operators/layer.h"

namespace wick::onnx {
namespace {

// The places less than `radius` widths from each position, with their distances in widths as the weights.
Taps distances(const Tensor& positions, double radius, double width) {
  const double half = std::ceil(radius * width);
  if (!(half <= INT32_MAX)) stop("a filter cannot be ", width, " samples wide");
  const Tensor at = positions.unsqueeze(-1);
  const Tensor places = floor(at.detach()) + arange(1 - half, 1 + half, positions.options());
  return {places, abs(places - at) / width};
}

}  // namespace

Taps linear_taps(const Tensor& positions, double width) {
  const auto [places, x] = distances(positions, 1, width);
  return {places, relu(1 - x)};
}

Taps cubic_taps(const Tensor& positions, double a, double width) {
  const auto [places, x] = distances(positions, 2, width);
  return {places, where(x < 1, ((a + 2) * x - (a + 3)) * x * x + 1, a * (x - 1) * square(relu(2 - x)))};
}

Tensor clamped_indices(const Tensor& places, int64_t size) {
  // The second clamp is for NaN, and for sizes that the places' dtype rounds.
  return clamp(clamp(places, 0, size - 1).to(kInt64), 0, size - 1);
}

Tensor weighted_samples(const Tensor& x, int64_t dim, const Taps& taps) {
  const Tensor samples = index_select(x, dim, clamped_indices(taps.places, x.size(dim)).flatten());
  return (samples * in_front_of(taps.weights, x.dim() - 1 - dim)).unflatten(dim, taps.weights.sizes());
}

}  // namespace wick::onnx
