// AdamW, on wick::optim::AdamW.
#pragma once

#include <tuple>

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The settings of one group of parameters. Each step shrinks the weights by `lr` times `weight_decay`.
struct AdamWOptions : OptimizerCloneableOptions<AdamWOptions, detail::NamedOptions> {
  using betas_t = std::tuple<double, double>;

  AdamWOptions(double lr = 1e-3) : lr_(lr) {}
  std::vector<Field> fields() override {
    return {{"lr", lr_},   {"beta1", std::get<0>(betas_)},  {"beta2", std::get<1>(betas_)},
            {"eps", eps_}, {"weight_decay", weight_decay_}, {"amsgrad", amsgrad_}};
  }
  TORCH_ARG(double, lr);
  TORCH_ARG(betas_t, betas) = {0.9, 0.999};
  TORCH_ARG(double, eps) = 1e-8;
  TORCH_ARG(double, weight_decay) = 1e-2;
  TORCH_ARG(bool, amsgrad) = false;
};

/// Adam with weight decay that bypasses the moments.
struct AdamW : detail::OptimizerOn<wick::optim::AdamW, AdamWOptions> {
  using OptimizerOn::OptimizerOn;
};

}  // namespace torch::optim
