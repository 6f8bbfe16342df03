// Activations. With `inplace` the input takes the result, which saves no memory here, but costs a copy.
#pragma once

#include <string>

#include "torch/detail/layer.h"
#include "wick/ops/activation.h"
#include "wick/ops/elementwise.h"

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

using ReLUFuncOptions = ReLUOptions;
using ReLU6FuncOptions = ReLU6Options;
using SELUFuncOptions = SELUOptions;
using LeakyReLUFuncOptions = LeakyReLUOptions;
using ELUFuncOptions = ELUOptions;
using CELUFuncOptions = CELUOptions;
using GELUFuncOptions = GELUOptions;
using GLUFuncOptions = GLUOptions;
using HardtanhFuncOptions = HardtanhOptions;
using SoftplusFuncOptions = SoftplusOptions;
using ThresholdFuncOptions = ThresholdOptions;
using SoftmaxFuncOptions = SoftmaxOptions;
using SoftminFuncOptions = SoftminOptions;
using LogSoftmaxFuncOptions = LogSoftmaxOptions;

using wick::mish;
using wick::sigmoid;
using wick::silu;
using wick::tanh;
/// The activations as functions, with their options in LibTorch's structs.
Tensor relu(const Tensor& input, const ReLUFuncOptions& options = {});
Tensor relu6(const Tensor& input, const ReLU6FuncOptions& options = {});
Tensor selu(const Tensor& input, const SELUFuncOptions& options = {});
Tensor leaky_relu(const Tensor& input, const LeakyReLUFuncOptions& options = {});
Tensor elu(const Tensor& input, const ELUFuncOptions& options = {});
Tensor celu(const Tensor& input, const CELUFuncOptions& options = {});
Tensor gelu(const Tensor& input, const GELUFuncOptions& options = {});
Tensor glu(const Tensor& input, const GLUFuncOptions& options = {});
Tensor hardtanh(const Tensor& input, const HardtanhFuncOptions& options = {});
Tensor softplus(const Tensor& input, const SoftplusFuncOptions& options = {});
Tensor threshold(const Tensor& input, const ThresholdFuncOptions& options);
Tensor softmax(const Tensor& input, const SoftmaxFuncOptions& options);
Tensor softmin(const Tensor& input, const SoftminFuncOptions& options);
Tensor log_softmax(const Tensor& input, const LogSoftmaxFuncOptions& options);
Tensor logsigmoid(const Tensor& input);
Tensor softsign(const Tensor& input);
Tensor tanhshrink(const Tensor& input);
/// `weight` holds one slope, or one for each channel of [N, C, ...].
Tensor prelu(const Tensor& input, const Tensor& weight);

}  // namespace functional

/// The activations that have no weights, as modules.
WICK_TORCH_LAYER(ReLU, functional::relu);
WICK_TORCH_LAYER(ReLU6, functional::relu6);
WICK_TORCH_LAYER(SELU, functional::selu);
WICK_TORCH_LAYER(LeakyReLU, functional::leaky_relu);
WICK_TORCH_LAYER(ELU, functional::elu);
WICK_TORCH_LAYER(CELU, functional::celu);
WICK_TORCH_LAYER(GELU, functional::gelu);
WICK_TORCH_LAYER(GLU, functional::glu);
WICK_TORCH_LAYER(Hardtanh, functional::hardtanh);
WICK_TORCH_LAYER(Softplus, functional::softplus);
WICK_TORCH_LAYER(Threshold, functional::threshold);
WICK_TORCH_LAYER(Softmax, functional::softmax);
WICK_TORCH_LAYER(Softmin, functional::softmin);
WICK_TORCH_LAYER(LogSoftmax, functional::log_softmax);
WICK_TORCH_PLAIN_LAYER(Sigmoid, functional::sigmoid);
WICK_TORCH_PLAIN_LAYER(Tanh, functional::tanh);
WICK_TORCH_PLAIN_LAYER(SiLU, functional::silu);
WICK_TORCH_PLAIN_LAYER(Mish, functional::mish);
WICK_TORCH_PLAIN_LAYER(LogSigmoid, functional::logsigmoid);
WICK_TORCH_PLAIN_LAYER(Softsign, functional::softsign);
WICK_TORCH_PLAIN_LAYER(Tanhshrink, functional::tanhshrink);

/// A leaky ReLU that learns its slopes.
class PReLUImpl : public Cloneable<PReLUImpl> {
 public:
  explicit PReLUImpl(const PReLUOptions& given = {});

  void reset() override;
  void pretty_print(std::ostream& stream) const override;
  Tensor forward(const Tensor& input) { return functional::prelu(input, weight); }

  PReLUOptions options;
  Tensor weight;
};
TORCH_MODULE(PReLU);

}  // namespace torch::nn
