// Tests of values, logic, and clamping.
#include "runtime/ops/logic.h"

#include <cmath>

#include "runtime/ops/map.h"

namespace wick {

Tensor isnan(const Tensor& input) { return ne(input, input); }

Tensor isinf(const Tensor& input) {
  return input.is_floating_point() ? abs(input.detach()) == HUGE_VAL : zeros_like(input, kBool);
}

Tensor isfinite(const Tensor& input) {
  return input.is_floating_point() ? abs(input.detach()) < HUGE_VAL : ones_like(input, kBool);
}

Tensor logical_not(const Tensor& input) { return input == 0; }

Tensor logical_and(const Tensor& a, const Tensor& b) {
  return map(Op("logical_and", a), kernels::map::minimum, kFloat32, {a.to(kBool), b.to(kBool)}, kBool);
}

Tensor logical_or(const Tensor& a, const Tensor& b) {
  return map(Op("logical_or", a), kernels::map::maximum, kFloat32, {a.to(kBool), b.to(kBool)}, kBool);
}

Bounds::Bounds(const Op& op, const Tensor& input, std::optional<Scalar> min, std::optional<Scalar> max)
    : dtype(promote_types(result_dtype(input, min.value_or(false)), result_dtype(input, max.value_or(false)))),
      low(min.value_or(is_floating_point(dtype) ? Scalar(-HUGE_VAL) : Scalar(INT64_MIN))),
      high(max.value_or(is_floating_point(dtype) ? Scalar(HUGE_VAL) : Scalar(INT64_MAX))) {
  if (!min && !max) op.fail("expected at least one bound");
  // A bound beyond the dtype's range on its own side is never reached, and does no harm.
  if (low.to<double>() > 0) op.check_fits(low, dtype);
  if (high.to<double>() < 0) op.check_fits(high, dtype);
}

Tensor clamp(const Tensor& input, std::optional<Scalar> min, std::optional<Scalar> max) {
  const Op op("clamp", input);
  const Bounds bounds(op, input, min, max);
  return op.record(map(op, kernels::map::clamp, bounds.dtype, {input, bounds.low, bounds.high}), {input},
                   [x = Saved(input), min, max](const Tensor& dy) {
                     const Tensor above = min ? where(*x > *min, dy, 0) : dy;
                     return Grads{max ? where(*x < *max, above, 0) : above};
                   });
}

}  // namespace wick
