// Batch and instance normalization, which may keep running statistics.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// For BatchNorm1d, 2d and 3d. `num_features` is the number of channels.
struct BatchNormOptions {
  BatchNormOptions(int64_t num_features) : num_features_(num_features) {}
  TORCH_ARG(int64_t, num_features);
  TORCH_ARG(double, eps) = 1e-5;
  TORCH_ARG(std::optional<double>, momentum) = 0.1;  ///< With none, all batches so far count the same.
  TORCH_ARG(bool, affine) = true;
  TORCH_ARG(bool, track_running_stats) = true;
};
using BatchNorm1dOptions = BatchNormOptions;
using BatchNorm2dOptions = BatchNormOptions;
using BatchNorm3dOptions = BatchNormOptions;

/// For InstanceNorm1d and 2d, which by default have no weights and keep no statistics.
struct InstanceNormOptions {
  InstanceNormOptions(int64_t num_features) : num_features_(num_features) {}
  TORCH_ARG(int64_t, num_features);
  TORCH_ARG(double, eps) = 1e-5;
  TORCH_ARG(double, momentum) = 0.1;
  TORCH_ARG(bool, affine) = false;
  TORCH_ARG(bool, track_running_stats) = false;
};
using InstanceNorm1dOptions = InstanceNormOptions;
using InstanceNorm2dOptions = InstanceNormOptions;

namespace functional {

/// For functional::batch_norm(): the weights are the caller's.
struct BatchNormFuncOptions {
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(Tensor, bias);
  TORCH_ARG(bool, training) = false;
  TORCH_ARG(double, momentum) = 0.1;
  TORCH_ARG(double, eps) = 1e-5;
};

/// For functional::instance_norm(): the weights and the running statistics are the caller's.
struct InstanceNormFuncOptions {
  TORCH_ARG(Tensor, running_mean);
  TORCH_ARG(Tensor, running_var);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(Tensor, bias);
  TORCH_ARG(bool, use_input_stats) = true;
  TORCH_ARG(double, momentum) = 0.1;
  TORCH_ARG(double, eps) = 1e-5;
};

/// Normalize each channel of [N, C, ...]: over the whole batch, or within each sample.
inline Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                         const BatchNormFuncOptions& options = {}) {
  return wick::batch_norm(input, options.weight(), options.bias(), running_mean, running_var, options.training(),
                          options.momentum(), options.eps());
}
inline Tensor instance_norm(const Tensor& input, const InstanceNormFuncOptions& options = {}) {
  return wick::instance_norm(input, options.weight(), options.bias(), options.running_mean(), options.running_var(),
                             options.use_input_stats(), options.momentum(), options.eps());
}

}  // namespace functional

/// The tensors of both kinds of layer, [num_features] each but for the count. Those not asked for are undefined.
template <class Derived, class Options>
class NormImplBase : public Cloneable<Derived> {
 public:
  explicit NormImplBase(const Options& given) : options(given) { NormImplBase::reset(); }

  void reset() override;
  void reset_running_stats();
  void reset_parameters();

  Options options;
  Tensor weight, bias, running_mean, running_var, num_batches_tracked;
};

/// Normalizes each channel of [N, C] and D further dimensions over the batch.
template <size_t D, class Derived>
class BatchNormImplBase : public NormImplBase<Derived, BatchNormOptions> {
 public:
  using NormImplBase<Derived, BatchNormOptions>::NormImplBase;
  void pretty_print(std::ostream& stream) const override;
  Tensor forward(const Tensor& input);
};

/// Normalizes each channel of each sample on its own.
template <size_t D, class Derived>
class InstanceNormImpl : public NormImplBase<Derived, InstanceNormOptions> {
 public:
  using NormImplBase<Derived, InstanceNormOptions>::NormImplBase;
  void pretty_print(std::ostream& stream) const override;
  Tensor forward(const Tensor& input);
};

/// The modules, which differ in the number of dimensions that they accept.
WICK_TORCH_VARIANT(BatchNorm1d, BatchNormImplBase, 1);
WICK_TORCH_VARIANT(BatchNorm2d, BatchNormImplBase, 2);
WICK_TORCH_VARIANT(BatchNorm3d, BatchNormImplBase, 3);
WICK_TORCH_VARIANT(InstanceNorm1d, InstanceNormImpl, 1);
WICK_TORCH_VARIANT(InstanceNorm2d, InstanceNormImpl, 2);

}  // namespace torch::nn
