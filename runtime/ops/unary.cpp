// Elementwise functions of one tensor, each with its gradient.
#include "runtime/ops/unary.h"

#include <numbers>

#include "runtime/ops/map.h"

namespace wick {
namespace {

namespace k = kernels::map;

Tensor map_floats(const Op& op, const kernels::MapKernel& kernel, const Tensor& x) {
  return map(op, kernel, floating_dtype(op.dtype(x)), {x});
}

Tensor map_numbers(const Op& op, const kernels::MapKernel& kernel, const Tensor& x) {
  if (x.dtype() == kBool) op.fail("expected numbers, got bool");
  return map(op, kernel, x.dtype(), {x});
}

// An activation whose gradient is one kernel of dy and x.
Tensor fused_activation(const char* name, const kernels::MapKernel& forward, const kernels::MapKernel& backward,
                        const Tensor& input) {
  const Op op(name, input);
  return op.record(map_floats(op, forward, input), {input}, [op, &backward, x = Saved(input)](const Tensor& dy) {
    op.refuse_second_derivative();
    return Grads{map(op, backward, dy.dtype(), {dy, *x})};
  });
}

// Integers stay as they are.
Tensor rounded(const char* name, const kernels::MapKernel& kernel, const Tensor& input) {
  const Op op(name, input);
  return op.record(map_numbers(op, input.is_floating_point() ? kernel : k::convert, input), {input},
                   [](const Tensor& dy) { return Grads{zeros_like(dy)}; });
}

// Square and multiply, which is exact for integers.
Tensor integer_power(const Op& op, Tensor base, int64_t exponent) {
  if (exponent < 0) op.fail("integers cannot be raised to the negative power ", exponent);
  Tensor result = ones_like(base);
  for (; exponent > 0; exponent /= 2, base = base * base) {
    if (exponent % 2 == 1) result = result * base;
  }
  return result;
}

}  // namespace

Tensor neg(const Tensor& input) {
  const Op op("neg", input);
  return op.record(map_numbers(op, k::neg, input), {input}, [](const Tensor& dy) { return Grads{-dy}; });
}

Tensor abs(const Tensor& input) {
  const Op op("abs", input);
  return op.record(map_numbers(op, k::abs, input), {input},
                   [x = Saved(input)](const Tensor& dy) { return Grads{dy * sign(*x)}; });
}

Tensor sign(const Tensor& input) {
  const Op op("sign", input);
  return op.record(map(op, k::sign, input.dtype(), {input}), {input},
                   [](const Tensor& dy) { return Grads{zeros_like(dy)}; });
}

Tensor floor(const Tensor& input) { return rounded("floor", k::floor, input); }
Tensor ceil(const Tensor& input) { return rounded("ceil", k::ceil, input); }
Tensor round(const Tensor& input) { return rounded("round", k::round, input); }

Tensor expm1(const Tensor& input) {
  const Op op("expm1", input, Precision::kFull);
  return op.record(map_floats(op, k::expm1, input), {input},
                   [x = Saved(input)](const Tensor& dy) { return Grads{dy * exp((*x).to(dy.dtype()))}; });
}

Tensor log1p(const Tensor& input) {
  const Op op("log1p", input, Precision::kFull);
  return op.record(map_floats(op, k::log1p, input), {input},
                   [x = Saved(input)](const Tensor& dy) { return Grads{dy / (1 + *x)}; });
}

Tensor erf(const Tensor& input) {
  const Op op("erf", input);
  return op.record(map_floats(op, k::erf, input), {input}, [op, saved = Saved(input)](const Tensor& dy) {
    const Tensor x = op.widen(*saved);
    return Grads{dy * (2 * std::numbers::inv_sqrtpi * exp(-x * x))};
  });
}

Tensor reciprocal(const Tensor& input) { return 1 / Op("reciprocal", input, Precision::kFull).cast(input); }

Tensor rsqrt(const Tensor& input) {
  const Op op("rsqrt", input, Precision::kFull);
  return (1 / sqrt(input.to(accumulator_dtype(input.dtype())))).to(floating_dtype(op.dtype(input)));
}

Tensor square(const Tensor& input) { return pow(input, 2); }

Tensor exp(const Tensor& input) {
  const Op op("exp", input, Precision::kFull);
  const Tensor y = map_floats(op, k::exp, input);
  return op.record(y, {input}, [y = Saved::output(y)](const Tensor& dy) { return Grads{dy * *y}; });
}

Tensor log(const Tensor& input) {
  const Op op("log", input, Precision::kFull);
  return op.record(map_floats(op, k::log, input), {input},
                   [x = Saved(input)](const Tensor& dy) { return Grads{dy / *x}; });
}

Tensor sqrt(const Tensor& input) {
  const Op op("sqrt", input);
  const Tensor y = map_floats(op, k::sqrt, input);
  return op.record(y, {input}, [y = Saved::output(y)](const Tensor& dy) { return Grads{dy / (2 * *y)}; });
}

Tensor sin(const Tensor& input) {
  const Op op("sin", input);
  return op.record(map_floats(op, k::sin, input), {input},
                   [x = Saved(input)](const Tensor& dy) { return Grads{dy * cos(*x)}; });
}

Tensor cos(const Tensor& input) {
  const Op op("cos", input);
  return op.record(map_floats(op, k::cos, input), {input},
                   [x = Saved(input)](const Tensor& dy) { return Grads{-dy * sin(*x)}; });
}

Tensor tanh(const Tensor& input) {
  const Op op("tanh", input);
  const Tensor y = map_floats(op, k::tanh, input);
  return op.record(y, {input}, [y = Saved::output(y)](const Tensor& dy) { return Grads{dy * (1 - *y) * (1 + *y)}; });
}

Tensor sigmoid(const Tensor& input) {
  const Op op("sigmoid", input);
  const Tensor y = map_floats(op, k::sigmoid, input);
  return op.record(y, {input}, [y = Saved::output(y)](const Tensor& dy) { return Grads{dy * *y * (1 - *y)}; });
}

Tensor relu_backward(const Tensor& dy, const Tensor& y, double scale) {
  const Op op("relu_backward", dy);
  return op.record(map(op, k::relu_backward, dy.dtype(), {dy, y, scale}), {dy},
                   [y = Saved(y), scale](const Tensor& ddx) { return Grads{relu_backward(ddx, *y, scale)}; });
}

Tensor relu(const Tensor& input) {
  const Op op("relu", input);
  const Tensor y = map_numbers(op, k::relu, input);
  return op.record(y, {input}, [y = Saved::output(y)](const Tensor& dy) { return Grads{relu_backward(dy, *y, 1)}; });
}

Tensor silu(const Tensor& input) { return fused_activation("silu", k::silu, k::silu_backward, input); }

Tensor gelu(const Tensor& input, std::string_view approximate) {
  if (approximate == "tanh") return fused_activation("gelu", k::gelu_tanh, k::gelu_tanh_backward, input);
  if (approximate != "none") fail("gelu", "expected the approximation 'none' or 'tanh', got '", approximate, "'");
  return fused_activation("gelu", k::gelu, k::gelu_backward, input);
}

Tensor pow(const Tensor& input, Scalar exponent) {
  const Op op("pow", input, Precision::kFull);
  const DType dtype = input.is_floating_point() ? op.dtype(input) : result_dtype(input, exponent);
  if (!is_floating_point(dtype)) return integer_power(op, input.to(dtype), exponent.to<int64_t>());

  const auto e = exponent.to<double>();
  const Tensor y = e == 2     ? map(op, k::mul, dtype, {input, input})
                   : e == 0.5 ? map(op, k::sqrt, dtype, {input})
                              : map(op, k::pow, dtype, {input, e});
  return op.record(y, {input}, [x = Saved(input), e](const Tensor& dy) {
    const Tensor base = (*x).to(dy.dtype());
    return Grads{e == 0 ? zeros_like(dy) : dy * (e * (e == 2 ? base : pow(base, e - 1)))};
  });
}

}  // namespace wick
