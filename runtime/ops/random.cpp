// Random tensors and dropout. Each op takes one draw from the default generator, as the key of all its elements.
#include "runtime/ops/random.h"

#include <cmath>

#include "kernels/dropout/dropout.h"
#include "kernels/random/random.h"
#include "runtime/autograd/views.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick {
namespace {

using kernels::Distribution;

// The values follow the tensor's indices, not its memory, so they do not depend on its strides.
const Tensor& fill_randomly(const Op& op, const Tensor& target, kernels::RandomArgs args) {
  const bool recorded = should_record({&target, 1});
  check_writable(op, target, recorded);
  const Tensor values = target.is_contiguous() && !recorded ? target : empty(target.sizes(), target.options());
  args.count = values.numel();
  args.out = output(values);
  args.key = default_generator().next();
  op.run(kernels::random_fill, args);
  return values.is_same(target) ? target : target.copy_(values);
}

}  // namespace

const Tensor& Tensor::uniform_(double from, double to) const {
  const Op op("uniform_", *this);
  op.check_floating(*this);
  if (!(from <= to) || !std::isfinite(to - from)) op.fail("expected a finite range, got ", from, " to ", to);
  return fill_randomly(op, *this, {.distribution = Distribution::kUniform, .offset = from, .scale = to - from});
}

const Tensor& Tensor::normal_(double mean, double std) const {
  const Op op("normal_", *this);
  op.check_floating(*this);
  if (!(std >= 0)) op.fail("the standard deviation cannot be negative: ", std);
  return fill_randomly(op, *this, {.distribution = Distribution::kNormal, .offset = mean, .scale = std});
}

Tensor rand(const Shape& shape, const TensorOptions& options) {
  return empty(shape, options.requires_grad(false)).uniform_().requires_grad_(options.requires_grad());
}

Tensor randn(const Shape& shape, const TensorOptions& options) {
  return empty(shape, options.requires_grad(false)).normal_().requires_grad_(options.requires_grad());
}

Tensor randint(int64_t low, strict::Int high, const Shape& shape, const TensorOptions& options) {
  const Tensor result =
      empty(shape, options.dtype(options.has_dtype() ? options.dtype() : kInt64).requires_grad(false));
  const Op op("randint", result);
  if (low >= high) op.fail("there is no integer from ", low, " up to ", high);
  op.check_fits(low, result.dtype());
  op.check_fits(high - 1, result.dtype());
  const uint64_t range = static_cast<uint64_t>(high) - static_cast<uint64_t>(low);
  return fill_randomly(op, result, {.distribution = Distribution::kInteger, .low = low, .range = range})
      .requires_grad_(options.requires_grad());
}

Tensor randint(int64_t high, const Shape& shape, const TensorOptions& options) {
  return randint(0, high, shape, options);
}

kernels::DropoutMask draw_dropout_mask(const Op& op, double p) {
  check_probability(op.name(), "the dropout probability", p);
  return p == 0 ? kernels::DropoutMask() : kernels::dropout_mask(p, default_generator().next());
}

Tensor apply_dropout_mask(const Tensor& input, const kernels::DropoutMask& mask, DType dtype) {
  if (!mask) return input.to(dtype);
  const Op op("dropout", input);
  const Tensor x = input.contiguous();
  const Tensor y = op.empty(x.sizes(), dtype);
  op.run(kernels::dropout, {.count = x.numel(), .in = wick::input(x), .out = output(y), .mask = mask});
  return op.record(y, {x},
                   [mask, from = x.dtype()](const Tensor& dy) { return Grads{apply_dropout_mask(dy, mask, from)}; });
}

Tensor dropout(const Tensor& input, strict::Double p, strict::Bool train) {
  const Op op("dropout", input);
  check_probability(op.name(), "the dropout probability", p);
  if (!train || p == 0) return input;
  op.check_floating(input);
  return apply_dropout_mask(input, draw_dropout_mask(op, p), input.dtype());
}

Tensor dropout2d(const Tensor& input, strict::Double p, strict::Bool train) {
  const Op op("dropout2d", input);
  check_probability(op.name(), "the dropout probability", p);
  if (input.dim() != 4) op.fail("expected [N, C, H, W], got ", input.sizes());
  if (!train || p == 0) return input;
  op.check_floating(input);
  return input * dropout(ones({input.size(0), input.size(1), 1, 1}, input.options()), p);
}

}  // namespace wick
