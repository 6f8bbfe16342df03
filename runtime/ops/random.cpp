// Random tensors and dropout. Each op takes one draw from the default generator, as the key of all its elements.
#include "runtime/ops/random.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>

#include "kernels/dropout/dropout.h"
#include "kernels/random/random.h"
#include "runtime/autograd/views.h"
#include "runtime/ops/order.h"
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

double largest_value(DType dtype) {
  return dtype == kFloat64 ? DBL_MAX : dtype == kFloat32 ? FLT_MAX : dtype == kFloat16 ? 65504 : 0x1.fep127;
}

// The largest value below an open bound. It is also below the bound as the dtype rounds it, with which a tensor would
// be compared.
double value_below(double bound, DType dtype) {
  const double step = kernels::spacing(bound, dtype);
  return value_at_most(std::nextafter(std::min(bound, std::nearbyint(bound / step) * step), -HUGE_VAL), dtype);
}

// The distance between the integers that a floating-point dtype holds around `value`.
uint64_t integer_spacing(int64_t value, DType dtype) {
  const uint64_t magnitude = value < 0 ? 0 - static_cast<uint64_t>(value) : value;
  return std::max<uint64_t>(std::bit_floor(magnitude) >> (kernels::uniform_bits(dtype) - 1), 1);
}

// The integers from `first` to `last`, cut to those of a floating-point dtype at both ends so that none is rounded out.
kernels::RandomArgs integers_within(const Op& op, int64_t first, int64_t last, DType dtype) {
  uint64_t span = static_cast<uint64_t>(last) - static_cast<uint64_t>(first);
  if (is_floating_point(dtype)) {
    const uint64_t up = (0 - static_cast<uint64_t>(first)) % integer_spacing(first, dtype);
    const uint64_t down = static_cast<uint64_t>(last) % integer_spacing(last, dtype);
    if (up + down > span) op.fail(dtype, " has no integer from ", first, " to ", last);
    first += static_cast<int64_t>(up);
    span -= up + down;
  }
  return {.distribution = Distribution::kInteger, .low = first, .range = span + 1};
}

}  // namespace

double value_at_most(double value, DType dtype) {
  return std::isinf(value) ? value : std::min(kernels::round_down(value, dtype), largest_value(dtype));
}

int64_t last_exact_integer(DType dtype) {
  if (dtype == kBool) return 1;
  return is_floating_point(dtype) ? int64_t{1} << kernels::uniform_bits(dtype) : INT64_MAX;
}

const Tensor& Tensor::uniform_(double from, double to) const {
  const Op op("uniform_", *this);
  op.check_floating(*this);
  if (!(from <= to) || !std::isfinite(to - from)) op.fail("expected a finite range, got ", from, " to ", to);
  if (std::max(-from, to) > largest_value(dtype()) || to - from > largest_value(accumulator_dtype(dtype()))) {
    op.fail("the range from ", from, " to ", to, " does not fit in ", dtype());
  }
  const double least = from == to ? from : value_at_least(from, dtype());
  if (least >= to && from < to) op.fail(dtype(), " has no value from ", from, " up to ", to);
  return fill_randomly(op, *this,
                       {.distribution = Distribution::kUniform,
                        .offset = from,
                        .scale = to - from,
                        .least = least,
                        .most = std::max(least, value_below(to, dtype()))});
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
  const DType dtype = result.dtype();
  for (const int64_t end : {low, high - 1}) {
    op.check_fits(end, dtype);
    const bool beyond = dtype == kBool ? end < 0 || end > 1 : std::abs(static_cast<double>(end)) > largest_value(dtype);
    if (beyond) op.fail(end, " does not fit in ", dtype);
  }
  return fill_randomly(op, result, integers_within(op, low, high - 1, dtype)).requires_grad_(options.requires_grad());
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
  return in_order_of(apply_dropout_mask(input, draw_dropout_mask(op, p), input.dtype()), input);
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
