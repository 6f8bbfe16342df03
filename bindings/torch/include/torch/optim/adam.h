// Adam, on wick::optim::Adam.
#pragma once

#include <tuple>

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `weight_decay` is added to the gradient, as an L2 penalty.
struct AdamOptions : detail::NamedOptions {
  using betas_t = std::tuple<double, double>;

  AdamOptions(double lr = 1e-3) : lr_(lr) {}
  std::unique_ptr<OptimizerOptions> clone() const override;
  std::vector<Field> fields() override;

  TORCH_ARG(double, lr);
  TORCH_ARG(betas_t, betas) = {0.9, 0.999};
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(bool, amsgrad) = false;
};

/// Steps along the gradient's running mean, divided by the root of its square's.
class Adam : public detail::NativeOptimizer {
 public:
  explicit Adam(const std::vector<OptimizerParamGroup>& param_groups, const AdamOptions& defaults = {});
  explicit Adam(std::vector<Tensor> params, const AdamOptions& defaults = {})
      : Adam(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}
};

}  // namespace torch::optim
