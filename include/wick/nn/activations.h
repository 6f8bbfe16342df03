// The layers that have no weights and only call an op.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "wick/nn/module.h"

namespace wick::nn {

/// Returns its input.
class Identity : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return input; }
};

/// Joins dimensions: by default all but the batch.
class Flatten : public Layer {
 public:
  /// Both ends are included.
  explicit Flatten(int64_t start_dim = 1, int64_t end_dim = -1) : start_dim_(start_dim), end_dim_(end_dim) {}
  Tensor forward(const Tensor& input) override { return input.flatten(start_dim_, end_dim_); }

 private:
  int64_t start_dim_;
  int64_t end_dim_;
};

/// relu() as a layer.
class ReLU : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return relu(input); }
};

/// relu6() as a layer.
class ReLU6 : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return relu6(input); }
};

/// silu() as a layer.
class SiLU : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return silu(input); }
};

/// selu() as a layer.
class SELU : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return selu(input); }
};

/// mish() as a layer.
class Mish : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return mish(input); }
};

/// tanh() as a layer.
class Tanh : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return tanh(input); }
};

/// sigmoid() as a layer.
class Sigmoid : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return sigmoid(input); }
};

/// hardsigmoid() as a layer.
class Hardsigmoid : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return hardsigmoid(input); }
};

/// hardswish() as a layer.
class Hardswish : public Layer {
 public:
  Tensor forward(const Tensor& input) override { return hardswish(input); }
};

/// gelu() as a layer.
class GELU : public Layer {
 public:
  /// `approximate` is "none" or "tanh".
  explicit GELU(std::string approximate = "none") : approximate_(std::move(approximate)) {}
  Tensor forward(const Tensor& input) override { return gelu(input, approximate_); }

 private:
  std::string approximate_;
};

/// leaky_relu() as a layer.
class LeakyReLU : public Layer {
 public:
  /// Negative inputs are multiplied by the slope.
  explicit LeakyReLU(double negative_slope = 0.01) : negative_slope_(negative_slope) {}
  Tensor forward(const Tensor& input) override { return leaky_relu(input, negative_slope_); }

 private:
  double negative_slope_;
};

/// elu() as a layer.
class ELU : public Layer {
 public:
  /// Very negative inputs approach -alpha.
  explicit ELU(double alpha = 1) : alpha_(alpha) {}
  Tensor forward(const Tensor& input) override { return elu(input, alpha_); }

 private:
  double alpha_;
};

/// softplus() as a layer.
class Softplus : public Layer {
 public:
  /// Where beta x is above the threshold, it gives x.
  explicit Softplus(double beta = 1, double threshold = 20) : beta_(beta), threshold_(threshold) {}
  Tensor forward(const Tensor& input) override { return softplus(input, beta_, threshold_); }

 private:
  double beta_;
  double threshold_;
};

/// softmax() as a layer.
class Softmax : public Layer {
 public:
  /// The results add up to 1 along `dim`.
  explicit Softmax(int64_t dim) : dim_(dim) {}
  Tensor forward(const Tensor& input) override { return softmax(input, dim_); }

 private:
  int64_t dim_;
};

/// log_softmax() as a layer.
class LogSoftmax : public Layer {
 public:
  /// Their exponentials add up to 1 along `dim`.
  explicit LogSoftmax(int64_t dim) : dim_(dim) {}
  Tensor forward(const Tensor& input) override { return log_softmax(input, dim_); }

 private:
  int64_t dim_;
};

}  // namespace wick::nn
