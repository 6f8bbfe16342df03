// Adagrad, which divides the gradient by the root of the sum of its squares so far.
#pragma once

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `lr_decay` lowers the rate from step to step.
struct AdagradOptions : detail::NamedOptions {
  AdagradOptions(double lr = 1e-2) : lr_(lr) {}
  std::unique_ptr<OptimizerOptions> clone() const override;
  std::vector<Field> fields() override;

  TORCH_ARG(double, lr);
  TORCH_ARG(double, lr_decay) = 0;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(double, initial_accumulator_value) = 0;
  TORCH_ARG(double, eps) = 1e-10;
};

/// It keeps one sum of squares for each weight.
class Adagrad : public detail::NativeOptimizer {
 public:
  explicit Adagrad(const std::vector<OptimizerParamGroup>& param_groups, const AdagradOptions& defaults = {});
  explicit Adagrad(std::vector<Tensor> params, const AdagradOptions& defaults = {})
      : Adagrad(std::vector{OptimizerParamGroup(std::move(params))}, defaults) {}
};

}  // namespace torch::optim
