// Adam, on wick::optim::Adam.
#pragma once

#include <tuple>

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. `weight_decay` is added to the gradient, as an L2 penalty.
struct AdamOptions : OptimizerCloneableOptions<AdamOptions, detail::NamedOptions> {
  using betas_t = std::tuple<double, double>;

  AdamOptions(double lr = 1e-3) : lr_(lr) {}
  std::vector<Field> fields() override {
    return {{"lr", lr_},   {"beta1", std::get<0>(betas_)},  {"beta2", std::get<1>(betas_)},
            {"eps", eps_}, {"weight_decay", weight_decay_}, {"amsgrad", amsgrad_}};
  }
  TORCH_ARG(double, lr);
  TORCH_ARG(betas_t, betas) = {0.9, 0.999};
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = 0;
  TORCH_ARG(bool, amsgrad) = false;
};

/// Steps along the gradient's running mean, divided by the root of its square's.
struct Adam : detail::OptimizerOn<wick::optim::Adam, AdamOptions> {
  using OptimizerOn::OptimizerOn;
};

}  // namespace torch::optim
