// Activations. With `inplace` the input takes the result, which saves no memory here, but costs a copy.
#pragma once

#include <string>

#include "torch/detail/layer.h"

namespace torch::nn {

/// Whether the result is written to the input.
struct ReLUOptions {
  ReLUOptions(bool inplace = false) : inplace_(inplace) {}
  template <std::floating_point Slope>
  ReLUOptions(Slope slope) = delete;
  TORCH_ARG(bool, inplace);
};
using ReLU6Options = ReLUOptions;
using SELUOptions = ReLUOptions;

/// The factor on negative inputs.
struct LeakyReLUOptions {
  TORCH_ARG(double, negative_slope) = 1e-2;
  TORCH_ARG(bool, inplace) = false;
};

/// `alpha` scales the negative side, which approaches -alpha.
struct ELUOptions {
  TORCH_ARG(double, alpha) = 1;
  TORCH_ARG(bool, inplace) = false;
};
using CELUOptions = ELUOptions;

/// Chooses the exact form or the one with tanh.
struct GELUOptions {
  TORCH_ARG(std::string, approximate) = "none";  ///< Or "tanh".
};

/// The dimension whose second half gates its first.
struct GLUOptions {
  GLUOptions(int64_t dim = -1) : dim_(dim) {}
  TORCH_ARG(int64_t, dim);
};

/// The bounds that values are clamped to.
struct HardtanhOptions {
  TORCH_ARG(double, min_val) = -1;
  TORCH_ARG(double, max_val) = 1;
  TORCH_ARG(bool, inplace) = false;
};

/// The sharpness of the bend, and where the function becomes the identity.
struct SoftplusOptions {
  TORCH_ARG(double, beta) = 1;
  TORCH_ARG(double, threshold) = 20;
};

/// What is not above `threshold` becomes `value`.
struct ThresholdOptions {
  ThresholdOptions(double threshold, double value) : threshold_(threshold), value_(value) {}
  TORCH_ARG(double, threshold);
  TORCH_ARG(double, value);
  TORCH_ARG(bool, inplace) = false;
};

/// The dimension along which the values are normalized.
struct SoftmaxOptions {
  SoftmaxOptions(int64_t dim) : dim_(dim) {}
  TORCH_ARG(int64_t, dim);
  TORCH_ARG(std::optional<Dtype>, dtype);  ///< What the input is converted to first.
};
using SoftminOptions = SoftmaxOptions;
using LogSoftmaxOptions = SoftmaxOptions;

/// One learned slope, or one for each channel, and its first value.
struct PReLUOptions {
  TORCH_ARG(int64_t, num_parameters) = 1;
  TORCH_ARG(double, init) = 0.25;
};

namespace functional {
using wick::mish, wick::prelu, wick::sigmoid, wick::silu, wick::softsign, wick::tanh, wick::tanhshrink;
/// LibTorch's name for log_sigmoid().
inline Tensor logsigmoid(const Tensor& input) { return wick::log_sigmoid(input); }
}  // namespace functional

#define WICK_TORCH_IN_PLACE(...) \
  detail::maybe_in_place(options.inplace(), input, [&](const Tensor& x) { return __VA_ARGS__; })
#define WICK_TORCH_CONVERTED(x) (x).to(options.dtype().value_or(input.dtype()))
/// The activations that have no weights, as functions and as modules.
WICK_TORCH_LAYER(ReLU, relu, options.inplace() ? input.relu_() : wick::relu(input));
WICK_TORCH_LAYER(ReLU6, relu6, WICK_TORCH_IN_PLACE(wick::relu6(x)));
WICK_TORCH_LAYER(SELU, selu, WICK_TORCH_IN_PLACE(wick::selu(x)));
WICK_TORCH_LAYER(LeakyReLU, leaky_relu, WICK_TORCH_IN_PLACE(wick::leaky_relu(x, options.negative_slope())));
WICK_TORCH_LAYER(ELU, elu, WICK_TORCH_IN_PLACE(wick::elu(x, options.alpha())));
WICK_TORCH_LAYER(CELU, celu, WICK_TORCH_IN_PLACE(wick::celu(x, options.alpha())));
WICK_TORCH_LAYER(GELU, gelu, wick::gelu(input, options.approximate()));
WICK_TORCH_LAYER(GLU, glu, wick::glu(input, options.dim()));
WICK_TORCH_LAYER(Hardtanh, hardtanh, WICK_TORCH_IN_PLACE(wick::hardtanh(x, options.min_val(), options.max_val())));
WICK_TORCH_LAYER(Softplus, softplus, wick::softplus(input, options.beta(), options.threshold()));
WICK_TORCH_SIZED_LAYER(Threshold, threshold,
                       WICK_TORCH_IN_PLACE(wick::threshold(x, options.threshold(), options.value())));
WICK_TORCH_SIZED_LAYER(Softmax, softmax, wick::softmax(WICK_TORCH_CONVERTED(input), options.dim()));
WICK_TORCH_SIZED_LAYER(Softmin, softmin, wick::softmax(WICK_TORCH_CONVERTED(-input), options.dim()));
WICK_TORCH_SIZED_LAYER(LogSoftmax, log_softmax, wick::log_softmax(WICK_TORCH_CONVERTED(input), options.dim()));
WICK_TORCH_PLAIN_LAYER(Sigmoid, functional::sigmoid);
WICK_TORCH_PLAIN_LAYER(Tanh, functional::tanh);
WICK_TORCH_PLAIN_LAYER(SiLU, functional::silu);
WICK_TORCH_PLAIN_LAYER(Mish, functional::mish);
WICK_TORCH_PLAIN_LAYER(LogSigmoid, functional::logsigmoid);
WICK_TORCH_PLAIN_LAYER(Softsign, functional::softsign);
WICK_TORCH_PLAIN_LAYER(Tanhshrink, functional::tanhshrink);
#undef WICK_TORCH_IN_PLACE
#undef WICK_TORCH_CONVERTED

/// A leaky ReLU that learns its slopes.
class PReLUImpl : public Cloneable<PReLUImpl> {
 public:
  explicit PReLUImpl(const PReLUOptions& given = {}) : options(given) { PReLUImpl::reset(); }

  void reset() override { weight = register_parameter("weight", wick::full(options.num_parameters(), options.init())); }
  void pretty_print(std::ostream& stream) const override;
  Tensor forward(const Tensor& input) { return functional::prelu(input, weight); }

  PReLUOptions options;
  Tensor weight;
};
TORCH_MODULE(PReLU);

}  // namespace torch::nn
