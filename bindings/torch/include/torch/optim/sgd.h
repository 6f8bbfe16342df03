// Stochastic gradient descent, on wick::optim::SGD.
#pragma once

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `lr` has no default.
struct SGDOptions : detail::NamedOptions {
  SGDOptions(double lr) : lr_(lr) {}
  std::unique_ptr<OptimizerOptions> clone() const override;
  std::vector<Field> fields() override;

  TORCH_ARG(double, lr);
  TORCH_ARG(double, momentum) = 0;
  TORCH_ARG(double, dampening) = 0;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(bool, nesterov) = false;
};

/// Steps along the gradient, or along its running sum with `momentum`.
class SGD : public detail::NativeOptimizer {
 public:
  explicit SGD(const std::vector<OptimizerParamGroup>& param_groups, const SGDOptions& defaults);
  explicit SGD(std::vector<Tensor> params, const SGDOptions& defaults)
      : SGD(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}
};

}  // namespace torch::optim
