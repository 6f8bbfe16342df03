// The reductions that are composed of others.
#include <algorithm>
#include <cmath>

#include "runtime/autograd/views.h"
#include "runtime/ops/map.h"

namespace wick {
namespace {

// How many elements go into each result.
int64_t count_reduced(const Op& op, const Tensor& x, const Shape& dims) {
  if (dims.empty() || x.dim() == 0) return x.numel();
  Shape sizes;
  for (const int64_t dim : dims) sizes.push_back(x.size(op.dim(dim, x.dim())));
  return sizes.numel();
}

// x^exponent for x >= 0. As in PyTorch, the gradient at 0 is 0 even where the slope is infinite.
Tensor safe_power(const Tensor& x, double exponent) {
  const Tensor zero = x == 0;
  const Tensor base = where(zero, 1, x);
  return where(zero, exponent > 0 ? 0 : HUGE_VAL, exponent == 0.5 ? sqrt(base) : pow(base, exponent));
}

Tensor variance(const Op& op, const Tensor& input, const Shape& dims, bool unbiased, bool keepdim) {
  const Tensor x = op.widen(input);
  const int64_t freedom = std::max<int64_t>(count_reduced(op, x, dims) - (unbiased ? 1 : 0), 0);
  // A rounded mean would leave equal values a small variance, so its own error is taken out too.
  const Tensor centred = x - mean(x.detach(), dims, true);
  return sum(square(centred - mean(centred, dims, true)), dims, keepdim) / freedom;
}

Tensor wide_norm(const Tensor& x, double p, const Shape& dims, bool keepdim) {
  if (p == 0) return sum(abs(sign(x)), dims, keepdim);
  if (p == 1) return sum(abs(x), dims, keepdim);
  if (p == HUGE_VAL) return amax(abs(x), dims, keepdim);
  if (p == -HUGE_VAL) return amin(abs(x), dims, keepdim);
  return safe_power(sum(p == 2 ? square(x) : safe_power(abs(x), p), dims, keepdim), 1 / p);
}

}  // namespace

// Multiplying halves needs no division in the gradient, which is therefore right at zeros too.
Tensor prod(const Tensor& input, strict::OptionalInt dim, strict::Bool keepdim) {
  const Op op("prod", input, Precision::kFull);
  const int64_t d = op.dim(dim.value_or(0), std::max<int64_t>(input.dim(), 1));
  Tensor x = input.is_floating_point() ? op.widen(input) : input.to(kInt64);
  if (!dim || x.dim() == 0) x = x.flatten();
  x = x.transpose(d, -1);
  do {
    const int64_t half = std::max<int64_t>((x.size(-1) + 1) / 2, 1);
    const std::vector<Tensor> halves = pad(x, {0, 2 * half - x.size(-1)}, "constant", 1).chunk(2, -1);
    x = halves[0] * halves[1];
  } while (x.size(-1) > 1);

  Shape shape;
  for (int64_t i = 0; i < input.dim(); ++i) {
    if (dim && i != d) shape.push_back(input.size(i));
    if (keepdim && (!dim || i == d)) shape.push_back(1);
  }
  return as_new_tensor(x.transpose(d, -1).reshape(shape).to(input.is_floating_point() ? op.dtype(input) : kInt64));
}

Tensor all(const Tensor& input, const Shape& dims, strict::Bool keepdim) { return sum(input == 0, dims, keepdim) == 0; }

Tensor any(const Tensor& input, const Shape& dims, strict::Bool keepdim) { return sum(input != 0, dims, keepdim) > 0; }

Tensor var(const Tensor& input, const Shape& dims, strict::Bool unbiased, strict::Bool keepdim) {
  return variance(Op("var", input), input, dims, unbiased, keepdim).to(input.dtype());
}

Tensor std(const Tensor& input, const Shape& dims, strict::Bool unbiased, strict::Bool keepdim) {
  return safe_power(variance(Op("std", input), input, dims, unbiased, keepdim), 0.5).to(input.dtype());
}

Tensor norm(const Tensor& input, strict::Double p, const Shape& dims, strict::Bool keepdim) {
  const Op op("norm", input, Precision::kFull);
  return wide_norm(op.widen(input), p, dims, keepdim).to(op.dtype(input));
}

Tensor logsumexp(const Tensor& input, const Shape& dims, strict::Bool keepdim) {
  const Op op("logsumexp", input, Precision::kFull);
  if (!input.is_floating_point()) return logsumexp(input.to(kFloat32), dims, keepdim);
  const Tensor x = op.widen(input);
  const Tensor largest = count_reduced(op, x, dims) > 0 ? amax(x.detach(), dims, true) : sum(x.detach(), dims, true);
  const Tensor shift = where(isfinite(largest), largest, 0);
  const Tensor total = sum(exp(x - shift), dims, keepdim);
  return (log(total) + shift.view(total.sizes())).to(op.dtype(input));
}

}  // namespace wick
