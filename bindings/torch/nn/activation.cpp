// Activations and dropout.
#include "torch/nn/modules/activation.h"

#include "bindings/torch/nn/layer.h"
#include "torch/nn/modules/dropout.h"

namespace torch::nn {
namespace {

Tensor converted(const Tensor& input, const SoftmaxOptions& options) {
  return options.dtype() ? input.to(*options.dtype()) : input;
}

const char* inplace_text(bool inplace, bool first) { return !inplace ? "" : first ? "inplace=true" : ", inplace=true"; }

}  // namespace

namespace functional {

Tensor relu(const Tensor& input, const ReLUFuncOptions& options) {
  return options.inplace() ? input.relu_() : wick::relu(input);
}

Tensor relu6(const Tensor& input, const ReLU6FuncOptions& options) {
  return maybe_in_place(options.inplace(), input, wick::relu6);
}

Tensor selu(const Tensor& input, const SELUFuncOptions& options) {
  return maybe_in_place(options.inplace(), input, wick::selu);
}

Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options) {
  return maybe_in_place(options.inplace(), input,
                        [&](const Tensor& x) { return wick::leaky_relu(x, options.negative_slope()); });
}

Tensor elu(const Tensor& input, const ELUFuncOptions& options) {
  return maybe_in_place(options.inplace(), input, [&](const Tensor& x) { return wick::elu(x, options.alpha()); });
}

Tensor celu(const Tensor& input, const CELUFuncOptions& options) {
  const double alpha = options.alpha();
  if (alpha == 0) fail("celu", "alpha cannot be 0");
  return maybe_in_place(options.inplace(), input, [&](const Tensor& x) {
    return wick::where(x > 0, x, alpha * wick::expm1(wick::clamp(x, {}, 0) / alpha));
  });
}

Tensor gelu(const Tensor& input, const GELUFuncOptions& options) { return wick::gelu(input, options.approximate()); }

Tensor glu(const Tensor& input, const GLUFuncOptions& options) { return wick::glu(input, options.dim()); }

Tensor hardtanh(const Tensor& input, const HardtanhFuncOptions& options) {
  return maybe_in_place(options.inplace(), input,
                        [&](const Tensor& x) { return wick::hardtanh(x, options.min_val(), options.max_val()); });
}

Tensor softplus(const Tensor& input, const SoftplusFuncOptions& options) {
  return wick::softplus(input, options.beta(), options.threshold());
}

Tensor threshold(const Tensor& input, const ThresholdFuncOptions& options) {
  return maybe_in_place(options.inplace(), input, [&](const Tensor& x) {
    return wick::where(x <= options.threshold(), wick::full({}, options.value(), x.dtype()), x);
  });
}

Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options) {
  return wick::softmax(converted(input, options), options.dim());
}

Tensor softmin(const Tensor& input, const SoftminFuncOptions& options) { return functional::softmax(-input, options); }

Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options) {
  return wick::log_softmax(converted(input, options), options.dim());
}

Tensor logsigmoid(const Tensor& input) { return wick::log_sigmoid(input); }

Tensor softsign(const Tensor& input) { return input / (wick::abs(input) + 1); }

Tensor tanhshrink(const Tensor& input) { return input - wick::tanh(input); }

Tensor prelu(const Tensor& input, const Tensor& weight) {
  wick::Shape shape;
  if (weight.numel() != 1) {
    if (input.dim() < 2 || weight.sizes() != wick::Shape(input.size(1))) {
      fail("prelu", "the weight ", weight.sizes(), " does not match the channels of ", input.sizes());
    }
    shape = weight.sizes();
    while (std::ssize(shape) < input.dim() - 1) shape.push_back(1);
  }
  return wick::where(input > 0, input, input * weight.reshape(shape));
}

Tensor dropout(const Tensor& input, const DropoutFuncOptions& options) {
  return maybe_in_place(options.inplace() && options.training(), input,
                        [&](const Tensor& x) { return wick::dropout(x, options.p(), options.training()); });
}

Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options) {
  return maybe_in_place(options.inplace() && options.training(), input,
                        [&](const Tensor& x) { return wick::dropout2d(x, options.p(), options.training()); });
}

}  // namespace functional

DropoutOptions::DropoutOptions(double p) : p_(p) { wick::check_probability("Dropout", "the probability", p); }

PReLUImpl::PReLUImpl(const PReLUOptions& given) : options(given) { PReLUImpl::reset(); }

void PReLUImpl::reset() { weight = register_parameter("weight", wick::full(options.num_parameters(), options.init())); }

WICK_TORCH_PRINTS(ReLU, inplace_text(options.inplace(), true))
WICK_TORCH_PRINTS(ReLU6, inplace_text(options.inplace(), true))
WICK_TORCH_PRINTS(SELU, inplace_text(options.inplace(), true))
WICK_TORCH_PRINTS(LeakyReLU, "negative_slope=", options.negative_slope(), inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(ELU, "alpha=", options.alpha(), inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(CELU, "alpha=", options.alpha(), inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(GELU, "")
WICK_TORCH_PRINTS(GLU, "dim=", options.dim())
WICK_TORCH_PRINTS(Hardtanh, "min_val=", options.min_val(), ", max_val=", options.max_val(),
                  inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(Softplus, "beta=", options.beta(), ", threshold=", options.threshold())
WICK_TORCH_PRINTS(Threshold, "threshold=", options.threshold(), ", value=", options.value(),
                  inplace_text(options.inplace(), false))
WICK_TORCH_PRINTS(Softmax, "dim=", options.dim())
WICK_TORCH_PRINTS(Softmin, "dim=", options.dim())
WICK_TORCH_PRINTS(LogSoftmax, "dim=", options.dim())
WICK_TORCH_PRINTS(Sigmoid, "")
WICK_TORCH_PRINTS(Tanh, "")
WICK_TORCH_PRINTS(SiLU, "")
WICK_TORCH_PRINTS(Mish, "")
WICK_TORCH_PRINTS(LogSigmoid, "")
WICK_TORCH_PRINTS(Softsign, "")
WICK_TORCH_PRINTS(Tanhshrink, "")
WICK_TORCH_PRINTS(PReLU, "num_parameters=", options.num_parameters())
WICK_TORCH_PRINTS(Dropout, "p=", options.p(), ", inplace=", options.inplace())
WICK_TORCH_PRINTS(Dropout2d, "p=", options.p(), ", inplace=", options.inplace())

}  // namespace torch::nn
