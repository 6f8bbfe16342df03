// Stochastic gradient descent, on wick::optim::SGD.
#pragma once

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `lr` has no default.
struct SGDOptions : OptimizerCloneableOptions<SGDOptions, detail::NamedOptions> {
  SGDOptions(double lr) : lr_(lr) {}
  std::vector<Field> fields() override {
    return {{"lr", lr_},
            {"momentum", momentum_},
            {"dampening", dampening_},
            {"weight_decay", weight_decay_},
            {"nesterov", nesterov_}};
  }
  TORCH_ARG(double, lr);
  TORCH_ARG(double, momentum) = 0;
  TORCH_ARG(double, dampening) = 0;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(bool, nesterov) = false;
};

/// Steps along the gradient, or along its running sum with `momentum`.
struct SGD : detail::OptimizerOn<wick::optim::SGD, SGDOptions> {
  using OptimizerOn::OptimizerOn;
};

}  // namespace torch::optim
