// Roots, exponentials, logarithms, and the trigonometric and hyperbolic functions. Those that are composed keep their
// digits near zero, and overflow only where the result does.
#include <numbers>

#include "onnx/fusions/fusions.h"
#include "onnx/operators/numbers.h"
#include "runtime/ops/rare.h"

namespace wick::onnx {
namespace {

Tensor arcsine(const Tensor& x) { return atan(x / sqrt((1 - x) * (1 + x))); }

Tensor arccosine(const Tensor& x) { return 2 * atan(sqrt((1 - x) / (1 + x))); }

// 2 sinh(x / 2) cosh(x / 2).
Tensor hyperbolic_sine(const Tensor& x) {
  const Tensor up = expm1(x * 0.5);
  const Tensor down = expm1(x * -0.5);
  return (up - down) * (1 + (up + down) * 0.5);
}

Tensor hyperbolic_cosine(const Tensor& x) {
  const Tensor up = exp(x * 0.5);
  const Tensor down = exp(x * -0.5);
  return up * 0.5 * up + down * 0.5 * down;
}

// log(x + sqrt(x^2 +- 1)) by `formula`, or as log 2x where the 1 counts for nothing and the square might overflow. The
// branch that where() drops sees a harmless value, so that its gradient is not NaN.
Tensor area(const Tensor& x, Tensor (*formula)(const Tensor&)) {
  const Tensor is_large = x > 0x1p28;
  return where(is_large, log(where(is_large, x, 1)) + std::numbers::ln2, formula(where(is_large, 2, x)));
}

// The sign is a constant factor, since abs() has no gradient at zero.
Tensor area_sine(const Tensor& x) {
  const Tensor side = where(x < 0, -1.0, 1.0);
  return side * area(side * x, [](const Tensor& a) { return log1p(a * (1 + a / (1 + sqrt(1 + a * a)))); });
}

Tensor area_cosine(const Tensor& x) {
  return area(x, [](const Tensor& a) { return log1p(a - 1 + sqrt(a - 1) * sqrt(a + 1)); });
}

Tensor area_tangent(const Tensor& x) { return (log1p(x) - log1p(-x)) * 0.5; }

}  // namespace

WICK_ONNX_OPERATOR(Sqrt, 6, {1}, WICK_ONNX_FORMULA(sqrt(c[0])));
WICK_ONNX_OPERATOR(Exp, 6, {1}, WICK_ONNX_FORMULA(exp(c[0])));
WICK_ONNX_OPERATOR(Expm1, 29, {1}, WICK_ONNX_FORMULA(expm1(c[0])));
WICK_ONNX_OPERATOR(Log, 6, {1}, WICK_ONNX_FORMULA(log(c[0])));
WICK_ONNX_OPERATOR(Log1p, 29, {1}, WICK_ONNX_FORMULA(log1p(c[0])));
WICK_ONNX_OPERATOR(Erf, 9, {1}, WICK_ONNX_FORMULA(typed_like(erf(c[0]), c[0])), fuse_activation);

WICK_ONNX_OPERATOR(Sin, 7, {1}, WICK_ONNX_FORMULA(sin(c[0])));
WICK_ONNX_OPERATOR(Cos, 7, {1}, WICK_ONNX_FORMULA(cos(c[0])));
WICK_ONNX_OPERATOR(Tan, 7, {1}, WICK_ONNX_FORMULA(c[0].tan()));
WICK_ONNX_OPERATOR(Asin, 7, {1}, WICK_ONNX_FORMULA(in_reals(c[0], arcsine)));
WICK_ONNX_OPERATOR(Acos, 7, {1}, WICK_ONNX_FORMULA(in_reals(c[0], arccosine)));
WICK_ONNX_OPERATOR(Atan, 7, {1}, WICK_ONNX_FORMULA(atan(c[0])));

WICK_ONNX_OPERATOR(Sinh, 9, {1}, WICK_ONNX_FORMULA(in_reals(c[0], hyperbolic_sine)));
WICK_ONNX_OPERATOR(Cosh, 9, {1}, WICK_ONNX_FORMULA(in_reals(c[0], hyperbolic_cosine)));
WICK_ONNX_OPERATOR(Tanh, 6, {1}, WICK_ONNX_FORMULA(tanh(c[0])), fuse_activation);
WICK_ONNX_OPERATOR(Asinh, 9, {1}, WICK_ONNX_FORMULA(in_reals(c[0], area_sine)));
WICK_ONNX_OPERATOR(Acosh, 9, {1}, WICK_ONNX_FORMULA(in_reals(c[0], area_cosine)));
WICK_ONNX_OPERATOR(Atanh, 9, {1}, WICK_ONNX_FORMULA(in_reals(c[0], area_tangent)));

}  // namespace wick::onnx
