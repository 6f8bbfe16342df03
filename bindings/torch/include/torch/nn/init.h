// Ways to give weights their first values. All but those that take LibTorch's choices are wick's own.
#pragma once

#include <tuple>

#include "torch/enum.h"
#include "torch/types.h"
#include "wick/nn/init.h"

namespace torch::nn::init {

using NonlinearityType =
    std::variant<enumtype::kLinear, enumtype::kConv1D, enumtype::kConv2D, enumtype::kConv3D, enumtype::kConvTranspose1D,
                 enumtype::kConvTranspose2D, enumtype::kConvTranspose3D, enumtype::kSigmoid, enumtype::kTanh,
                 enumtype::kReLU, enumtype::kLeakyReLU>;
using FanModeType = std::variant<enumtype::kFanIn, enumtype::kFanOut>;

using wick::nn::init::constant_;
using wick::nn::init::dirac_;
using wick::nn::init::eye_;
using wick::nn::init::normal_;
using wick::nn::init::ones_;
using wick::nn::init::orthogonal_;
using wick::nn::init::sparse_;
using wick::nn::init::uniform_;
using wick::nn::init::xavier_normal_;
using wick::nn::init::xavier_uniform_;
using wick::nn::init::zeros_;

/// `param` and `a` are the slope of a leaky ReLU.
double calculate_gain(const NonlinearityType& nonlinearity, double param = 0.01);
Tensor kaiming_uniform_(const Tensor& tensor, double a = 0, FanModeType mode = kFanIn,
                        const NonlinearityType& nonlinearity = kLeakyReLU);
Tensor kaiming_normal_(const Tensor& tensor, double a = 0, FanModeType mode = kFanIn,
                       const NonlinearityType& nonlinearity = kLeakyReLU);
std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& tensor);

}  // namespace torch::nn::init
