// Adagrad, which divides the gradient by the root of the sum of its squares so far.
#pragma once

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `lr_decay` lowers the rate from step to step.
struct AdagradOptions : OptimizerCloneableOptions<AdagradOptions, detail::NamedOptions> {
  AdagradOptions(double lr = 1e-2) : lr_(lr) {}
  std::vector<Field> fields() override {
    return {{"lr", lr_},
            {"lr_decay", lr_decay_},
            {"weight_decay", weight_decay_},
            {"initial_accumulator_value", initial_accumulator_value_},
            {"eps", eps_}};
  }
  TORCH_ARG(double, lr);
  TORCH_ARG(double, lr_decay) = 0;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(double, initial_accumulator_value) = 0;
  TORCH_ARG(double, eps) = 1e-10;
};

/// It keeps one sum of squares for each weight.
struct Adagrad : detail::OptimizerOn<wick::optim::Adagrad, AdagradOptions> {
  using OptimizerOn::OptimizerOn;
};

}  // namespace torch::optim
