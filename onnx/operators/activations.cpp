// Activations, gated ones too, and softmax with its kin.
#include <cmath>

#include "onnx/fusions/fusions.h"
#include "onnx/operators/numbers.h"
#include "runtime/ops/rare.h"

namespace wick::onnx {
namespace {

// Above this, log(1 + e^x) equals x even in float64.
constexpr double kLinearFrom = 40;

template <class Formula>
Run of_reals(Formula formula) {
  return [formula](Call& c) { c.set(in_reals(c[0], formula)); };
}

Run prepare_leaky_relu(Setup& node) {
  return [alpha = node.real("alpha", 0.01F)](Call& c) { c.set(leaky_relu(c[0], alpha)); };
}

Tensor parametric_relu(const Tensor& x, const Tensor& slopes) {
  return x.is_floating_point() ? leaky_relu_by(x, slopes) : where(x < 0, x * slopes, x);
}

Run prepare_thresholded_relu(Setup& node) {
  return of_reals([alpha = node.real("alpha", 1)](const Tensor& x) { return where(x > alpha, x, 0); });
}

Run prepare_shrink(Setup& node) {
  return of_reals([bias = node.real("bias", 0), limit = node.real("lambd", 0.5F)](const Tensor& x) {
    return where(x < -limit, x + bias, where(x > limit, x - bias, 0));
  });
}

Run prepare_elu(Setup& node) {
  return [alpha = node.real("alpha", 1)](Call& c) { c.set(elu(c[0], alpha)); };
}

Run prepare_celu(Setup& node) {
  const float alpha = node.real("alpha", 1);
  if (alpha == 0) node.refuse("with alpha = 0");
  return [alpha](Call& c) { c.set(celu(c[0], alpha)); };
}

Run prepare_selu(Setup& node) {
  return of_reals([alpha = node.real("alpha", 1.6732632F), gamma = node.real("gamma", 1.050701F)](const Tensor& x) {
    return gamma * elu(x, alpha);
  });
}

Run prepare_hard_sigmoid(Setup& node) {
  const float alpha = node.real("alpha", 0.2F);
  const float beta = node.real("beta", 0.5F);
  // PyTorch's slope, which some exporters write with seven decimals.
  if (std::abs(alpha - 1.0F / 6) < 5e-8F && beta == 0.5F) return [](Call& c) { c.set(hardsigmoid(c[0])); };
  return of_reals([=](const Tensor& x) { return clamp(add(beta, x, alpha), 0, 1); });
}

Tensor swish(const Tensor& x, float alpha) {
  return alpha == 1 ? silu(x) : in_reals(x, [=](const Tensor& a) { return a * sigmoid(a * alpha); });
}

Run swish_with(float alpha) {
  return [alpha](Call& c) { c.set(swish(c[0], alpha)); };
}

Run prepare_swish(Setup& node) { return swish_with(node.real("alpha", 1)); }

Run prepare_quick_gelu(Setup& node) { return swish_with(node.real("alpha", 1.702F)); }

const char* approximation(Setup& node) { return node.choice("approximate", {"none", "tanh"}) == 0 ? "none" : "tanh"; }

Run prepare_gelu(Setup& node) {
  return [approximate = approximation(node)](Call& c) { c.set(gelu(c[0], approximate)); };
}

Tensor biased_gelu(const Call& c, const char* approximate) {
  return c.has(1) ? typed_like(gelu(widened(c[0]) + c[1], approximate), c[0]) : gelu(c[0], approximate);
}

// gate(a) b.
template <class Gate>
Run gated(Gate gate) {
  return [gate](Call& c) {
    if (c[0].sizes() != c[1].sizes()) stop("the gate ", c[0].sizes(), " and the value ", c[1].sizes(), " differ");
    c.set(typed_like(gate(widened(c[0])) * c[1], c[0]));
  };
}

Run prepare_swiglu(Setup& node) {
  return gated([alpha = node.real("alpha", 1)](const Tensor& x) { return swish(x, alpha); });
}

Run prepare_geglu(Setup& node) {
  return gated([approximate = approximation(node)](const Tensor& x) { return gelu(x, approximate); });
}

// 1 at the first largest value.
Tensor hardmax(const Tensor& x, int64_t axis) { return scatter(zeros_like(x), axis, argmax(x, axis, true), 1); }

// Until opset 13, `axis` and all after it count as one.
template <Tensor (*Function)(const Tensor&, int64_t)>
Run along_axis(Setup& node) {
  const bool flattens = node.opset() < 13;
  return [flattens, given = node.integer("axis", flattens ? 1 : -1)](Call& c) {
    const Tensor x = c[0];
    const int64_t axis = axis_in(given, x.dim());
    if (x.numel() == 0) return c.set(x);
    c.set(flattens ? Function(x.flatten(axis), axis).reshape(x.sizes()) : Function(x, axis));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Relu, 6, {1}, WICK_ONNX_FORMULA(relu(c[0])));
WICK_ONNX_OPERATOR(LeakyRelu, 6, {1}, prepare_leaky_relu);
WICK_ONNX_OPERATOR(PRelu, 7, {2}, WICK_ONNX_FORMULA(parametric_relu(c[0], c[1].expand(c[0].sizes()))));
WICK_ONNX_OPERATOR(ThresholdedRelu, 10, {1}, prepare_thresholded_relu);
WICK_ONNX_OPERATOR(Shrink, 9, {1}, prepare_shrink);
WICK_ONNX_OPERATOR(Elu, 6, {1}, prepare_elu);
WICK_ONNX_OPERATOR(Celu, 12, {1}, prepare_celu);
WICK_ONNX_OPERATOR(Selu, 6, {1}, prepare_selu);

WICK_ONNX_OPERATOR(Sigmoid, 6, {1}, WICK_ONNX_FORMULA(sigmoid(c[0])), fuse_activation);
WICK_ONNX_OPERATOR(HardSigmoid, 6, {1}, prepare_hard_sigmoid);
WICK_ONNX_OPERATOR(HardSwish, 14, {1}, WICK_ONNX_FORMULA(hardswish(c[0])));
WICK_ONNX_OPERATOR(Softplus, 1, {1}, WICK_ONNX_FORMULA(softplus(c[0], 1, kLinearFrom)));
WICK_ONNX_OPERATOR(Softsign, 1, {1}, WICK_ONNX_FORMULA(softsign(c[0])));
WICK_ONNX_OPERATOR(Mish, 18, {1}, WICK_ONNX_FORMULA(mish(c[0])));
WICK_ONNX_OPERATOR(Swish, 24, {1}, prepare_swish);
WICK_ONNX_OPERATOR(Gelu, 20, {1}, prepare_gelu);
WICK_ONNX_OPERATOR(SwiGLU, 28, {2}, prepare_swiglu);
WICK_ONNX_OPERATOR(GeGLU, 29, {2}, prepare_geglu);

WICK_ONNX_OPERATOR(Softmax, 1, {1}, along_axis<softmax>, fuse_attention);
WICK_ONNX_OPERATOR(LogSoftmax, 1, {1}, along_axis<log_softmax>);
WICK_ONNX_OPERATOR(Hardmax, 1, {1}, along_axis<hardmax>);

WICK_ONNX_OPERATOR_OF_TYPE(MicrosoftGelu, "com.microsoft.Gelu", 1, {1}, WICK_ONNX_FORMULA(gelu(c[0])));
WICK_ONNX_OPERATOR_OF_TYPE(BiasGelu, "com.microsoft.BiasGelu", 1, {2}, WICK_ONNX_FORMULA(biased_gelu(c, "none")));
WICK_ONNX_OPERATOR_OF_TYPE(FastGelu, "com.microsoft.FastGelu", 1, {1, 2}, WICK_ONNX_FORMULA(biased_gelu(c, "tanh")));
WICK_ONNX_OPERATOR_OF_TYPE(QuickGelu, "com.microsoft.QuickGelu", 1, {1}, prepare_quick_gelu);

}  // namespace wick::onnx
