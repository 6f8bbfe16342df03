// Arithmetic, element by element. On integers it is exact, and wraps around where it overflows.
#include "onnx/operators/numbers.h"
#include "runtime/ops/rare.h"

namespace wick::onnx {
namespace {

Tensor divide(const Tensor& a, const Tensor& b) { return a.is_floating_point() ? a / b : truncated_quotient(a, b); }

// With the sign of b, even where it is zero.
Tensor floored_remainder(const Tensor& a, const Tensor& b) {
  const Tensor rest = truncated_remainder(a, b);
  return where(rest == 0, sign(b) * 0, where((rest < 0) == (b < 0), rest, rest + b));
}

Run prepare_mod(Setup& node) {
  return [remainder = node.flag("fmod") ? truncated_remainder : floored_remainder](Call& c) {
    c.set(remainder(c[0], c[1]));
  };
}

// The result has the type of the base, whatever that of the exponent.
Tensor power(const Call& c) {
  const Tensor x = c[0];
  const Tensor& exponent = c.value(1).tensor;
  if (!x.is_floating_point() && !exponent.is_floating_point()) return integer_power(x, c[1]);
  // As a number, 2 and 0.5 get quicker kernels.
  const bool is_number = exponent.numel() == 1 && exponent.dim() <= x.dim() && !exponent.requires_grad();
  const Tensor base = as_real(x);
  if (is_number && !exponent.is_cuda()) return typed_like(pow(base, c.number(1).to<double>()), x);
  // In float32, a large odd exponent would become even.
  const DType wide = exponent.is_floating_point() ? promote_types(base.dtype(), exponent.dtype()) : kFloat64;
  return typed_like(base.to(wide).pow(c[1].to(wide)), x);
}

// Combines any number of inputs from left to right.
Tensor combined(const Call& c, Tensor (*combine)(const Operand&, const Operand&)) {
  std::vector<Tensor> inputs = c.tensors();
  for (size_t i = 1; i < inputs.size(); ++i) inputs[0] = combine(inputs[0], inputs[i]);
  return inputs[0];
}

Tensor wide_total(const Call& c) {
  return combined(c, [](const Operand& total, const Operand& x) { return widened(*total.tensor()) + x; });
}

// Until opset 11 the bounds are attributes. By default they are the ends of the type's range.
Run prepare_clip(Setup& node) {
  if (node.opset() < 11) {
    if (node.inputs() > 1) node.refuse("of opset ", node.opset(), " with ", node.inputs(), " inputs");
    return [low = node.real("min", lowest(kFloat32).toFloat()),
            high = node.real("max", highest(kFloat32).toFloat())](Call& c) { c.set(clamp(c[0], low, high)); };
  }
  return [](Call& c) {
    const Tensor x = c[0];
    const auto bound = [&](size_t i, Scalar otherwise) {
      if (!c.has(i)) return full({}, otherwise, x.options());
      if (c[i].numel() != 1) stop("a bound must be one number, not ", c[i].sizes());
      return c[i].reshape({});
    };
    c.set(clamp_between(x, bound(1, lowest(x.dtype())), bound(2, highest(x.dtype()))));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Add, 7, {2}, WICK_ONNX_FORMULA(c[0] + c[1]));
WICK_ONNX_OPERATOR(Sub, 7, {2}, WICK_ONNX_FORMULA(c[0] - c[1]));
WICK_ONNX_OPERATOR(Mul, 7, {2}, WICK_ONNX_FORMULA(c[0] * c[1]));
WICK_ONNX_OPERATOR(Div, 7, {2}, WICK_ONNX_FORMULA(divide(c[0], c[1])));
WICK_ONNX_OPERATOR(Mod, 10, {2}, prepare_mod);
WICK_ONNX_OPERATOR(Pow, 7, {2}, WICK_ONNX_FORMULA(power(c)));

WICK_ONNX_OPERATOR(Max, 6, {1, kMany}, WICK_ONNX_FORMULA(combined(c, maximum)));
WICK_ONNX_OPERATOR(Min, 6, {1, kMany}, WICK_ONNX_FORMULA(combined(c, minimum)));
WICK_ONNX_OPERATOR(Sum, 6, {1, kMany}, WICK_ONNX_FORMULA(typed_like(wide_total(c), c[0])));
WICK_ONNX_OPERATOR(Mean, 6, {1, kMany}, WICK_ONNX_FORMULA(typed_like(wide_total(c) / c.inputs(), c[0])));
WICK_ONNX_OPERATOR(Clip, 6, {1, 3}, prepare_clip);

WICK_ONNX_OPERATOR(Abs, 6, {1}, WICK_ONNX_FORMULA(abs(c[0])));
WICK_ONNX_OPERATOR(Neg, 6, {1}, WICK_ONNX_FORMULA(-c[0]));
WICK_ONNX_OPERATOR(Sign, 9, {1}, WICK_ONNX_FORMULA(where(isnan(c[0]), c[0], sign(c[0]))));
WICK_ONNX_OPERATOR(Reciprocal, 6, {1}, WICK_ONNX_FORMULA(reciprocal(c[0])));
WICK_ONNX_OPERATOR(Ceil, 6, {1}, WICK_ONNX_FORMULA(ceil(c[0])));
WICK_ONNX_OPERATOR(Floor, 6, {1}, WICK_ONNX_FORMULA(floor(c[0])));
WICK_ONNX_OPERATOR(Round, 11, {1}, WICK_ONNX_FORMULA(round(c[0])));

}  // namespace wick::onnx
