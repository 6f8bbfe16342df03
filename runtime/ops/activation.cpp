// The less common activations, most of them composed of other ops. ReLU, GELU and SiLU are in unary.cpp.
#include "runtime/ops/map.h"

namespace wick {
namespace {

// formula(x), computed in float32 or better.
template <class Formula>
Tensor composed(const char* name, const Tensor& input, const Formula& formula,
                Precision precision = Precision::kUnchanged) {
  const Op op(name, input, precision);
  return formula(op.widen(input)).to(op.dtype(input));
}

// y where x is positive, and slope * y elsewhere. It is linear in y, and so its own gradient.
Tensor leak(const Op& op, const Tensor& y, const Tensor& x, double slope) {
  return op.record(map(op, kernels::map::leak, y.dtype(), {y, x, slope}), {y},
                   [op, x = Saved(x), slope](const Tensor& dy) { return Grads{leak(op, dy, *x, slope)}; });
}

// The gradients of the two hard activations are linear in dy. Only that of hardswish() has a slope in x.
Tensor hardsigmoid_gradient(const Op& op, const Tensor& dy, const Tensor& x) {
  return op.record(map(op, kernels::map::hardsigmoid_backward, dy.dtype(), {dy, x}), {dy},
                   [op, x = Saved(x)](const Tensor& ddx) { return Grads{hardsigmoid_gradient(op, ddx, *x)}; });
}

Tensor hardswish_gradient(const Op& op, const Tensor& dy, const Tensor& x) {
  return op.record(map(op, kernels::map::hardswish_backward, dy.dtype(), {dy, x}), {dy, x},
                   [op, dy = Saved(dy), x = Saved(x)](const Tensor& ddx) {
                     return Grads{hardswish_gradient(op, ddx, *x), hardsigmoid_gradient(op, 2 * ddx * *dy, *x)};
                   });
}

// Here and in softplus(), the branch that where() drops sees a harmless value. An infinity there would turn its zero
// gradient into NaN. clamp() would not do, as it has no gradient at its bound.
Tensor exponential_unit(const Tensor& x, double alpha, double width) {
  const Tensor positive = x > 0;
  const Tensor negative_part = where(positive, 0, x);
  return where(positive, x, alpha * expm1(width == 1 ? negative_part : negative_part / width));
}

// Above this, log(1 + e^x) equals x even in float64.
constexpr double kExactThreshold = 40;

}  // namespace

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  const Op op("leaky_relu", input);
  op.check_floating(input);
  return leak(op, input, input, negative_slope);
}

Tensor prelu(const Tensor& input, const Tensor& weight) {
  const Op op("prelu", input);
  const Tensor x = op.widen(input);
  Shape shape;
  if (weight.numel() != 1 || weight.dim() > 1) {
    if (x.dim() < 2 || weight.sizes() != Shape(x.size(1))) {
      op.fail("the weight ", weight.sizes(), " does not match the channels of ", x.sizes());
    }
    shape = weight.sizes();
    while (std::ssize(shape) < x.dim() - 1) shape.push_back(1);
  }
  return where(x > 0, x, x * op.widen(weight).reshape(shape)).to(input.dtype());
}

Tensor threshold(const Tensor& input, double limit, double value) {
  return where(input <= limit, full({}, value, input.dtype()), input);
}

Tensor elu(const Tensor& input, double alpha) {
  return composed("elu", input, [=](const Tensor& x) { return exponential_unit(x, alpha, 1); });
}

Tensor celu(const Tensor& input, double alpha) {
  if (alpha == 0) fail("celu", "alpha cannot be 0");
  return composed("celu", input, [=](const Tensor& x) { return exponential_unit(x, alpha, alpha); });
}

Tensor softsign(const Tensor& input) {
  return composed("softsign", input.to(floating_dtype(input.dtype())),
                  [](const Tensor& x) { return x / (abs(x) + 1); });
}

Tensor tanhshrink(const Tensor& input) {
  return composed("tanhshrink", input.to(floating_dtype(input.dtype())), [](const Tensor& x) { return x - tanh(x); });
}

Tensor selu(const Tensor& input) {
  return composed("selu", input, [](const Tensor& x) { return 1.0507009873554805 * elu(x, 1.6732632423543772); });
}

Tensor softplus(const Tensor& input, double beta, double threshold) {
  const auto formula = [=](const Tensor& x) {
    const Tensor z = x * beta;
    const Tensor is_linear = z > threshold;
    return where(is_linear, x, log1p(exp(where(is_linear, 0, z))) / beta);
  };
  return composed("softplus", input, formula, Precision::kFull);
}

// Unlike the others, it is row-major in LibTorch.
Tensor log_sigmoid(const Tensor& input) {
  return composed("log_sigmoid", input, [](const Tensor& x) { return softplus(x, -1, kExactThreshold); }).contiguous();
}

Tensor mish(const Tensor& input) {
  return composed("mish", input, [](const Tensor& x) { return x * tanh(softplus(x, 1, kExactThreshold)); });
}

Tensor hardtanh(const Tensor& input, double min_val, double max_val) {
  if (!(min_val <= max_val)) fail("hardtanh", "the lower bound ", min_val, " is above the upper bound ", max_val);
  Op("hardtanh", input).check_floating(input);
  return where(input <= min_val, min_val, where(input >= max_val, max_val, input));
}

Tensor relu6(const Tensor& input) { return hardtanh(input, 0, 6); }

Tensor hardsigmoid(const Tensor& input) {
  const Op op("hardsigmoid", input);
  op.check_floating(input);
  return op.record(map(op, kernels::map::hardsigmoid, input.dtype(), {input}), {input},
                   [op, x = Saved(input)](const Tensor& dy) { return Grads{hardsigmoid_gradient(op, dy, *x)}; });
}

Tensor hardswish(const Tensor& input) {
  const Op op("hardswish", input);
  op.check_floating(input);
  return op.record(map(op, kernels::map::hardswish, input.dtype(), {input}), {input},
                   [op, x = Saved(input)](const Tensor& dy) { return Grads{hardswish_gradient(op, dy, *x)}; });
}

Tensor glu(const Tensor& input, int64_t dim) {
  const Op op("glu", input);
  if (input.size(op.dim(dim, input.dim())) % 2 != 0) op.fail("dimension ", dim, " of ", input.sizes(), " is odd");
  const std::vector<Tensor> halves = op.widen(input).chunk(2, dim);
  return (halves[0] * sigmoid(halves[1])).to(input.dtype());
}

}  // namespace wick
