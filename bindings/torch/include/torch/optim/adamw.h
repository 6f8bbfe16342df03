// AdamW, on wick::optim::AdamW.
#pragma once

#include <tuple>

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. Each step shrinks the weights by `lr` times `weight_decay`.
struct AdamWOptions : detail::NamedOptions {
  using betas_t = std::tuple<double, double>;

  AdamWOptions(double lr = 1e-3) : lr_(lr) {}
  std::unique_ptr<OptimizerOptions> clone() const override;
  std::vector<Field> fields() override;

  TORCH_ARG(double, lr);
  TORCH_ARG(betas_t, betas) = {0.9, 0.999};
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = 1e-2;
  TORCH_ARG(bool, amsgrad) = false;
};

/// Adam with weight decay that bypasses the moments.
class AdamW : public detail::NativeOptimizer {
 public:
  explicit AdamW(const std::vector<OptimizerParamGroup>& param_groups, const AdamWOptions& defaults = {});
  explicit AdamW(std::vector<Tensor> params, const AdamWOptions& defaults = {})
      : AdamW(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}
};

}  // namespace torch::optim
