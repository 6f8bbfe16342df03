// RMSprop, which divides the gradient by the root of a running mean of its squares.
#pragma once

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `alpha` is the decay of the running mean.
struct RMSpropOptions : detail::NamedOptions {
  RMSpropOptions(double lr = 1e-2) : lr_(lr) {}
  std::unique_ptr<OptimizerOptions> clone() const override;
  std::vector<Field> fields() override;

  TORCH_ARG(double, lr);
  TORCH_ARG(double, alpha) = 0.99;
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(double, momentum) = 0;
  TORCH_ARG(bool, centered) = false;
};

/// With `centered` it divides by the gradient's standard deviation instead.
class RMSprop : public detail::NativeOptimizer {
 public:
  explicit RMSprop(const std::vector<OptimizerParamGroup>& param_groups, const RMSpropOptions& defaults = {});
  explicit RMSprop(std::vector<Tensor> params, const RMSpropOptions& defaults = {})
      : RMSprop(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}
};

}  // namespace torch::optim
