// RMSprop, which divides the gradient by the root of a running mean of its squares.
#pragma once

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `alpha` is the decay of the running mean.
struct RMSpropOptions : OptimizerCloneableOptions<RMSpropOptions, detail::NamedOptions> {
  RMSpropOptions(double lr = 1e-2) : lr_(lr) {}
  std::vector<Field> fields() override {
    return {{"lr", lr_},
            {"alpha", alpha_},
            {"eps", eps_},
            {"weight_decay", weight_decay_},
            {"momentum", momentum_},
            {"centered", centered_}};
  }
  TORCH_ARG(double, lr);
  TORCH_ARG(double, alpha) = 0.99;
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(double, momentum) = 0;
  TORCH_ARG(bool, centered) = false;
};

/// With `centered` it divides by the gradient's standard deviation instead.
struct RMSprop : detail::OptimizerOn<wick::optim::RMSprop, RMSpropOptions> {
  using OptimizerOn::OptimizerOn;
};

}  // namespace torch::optim
