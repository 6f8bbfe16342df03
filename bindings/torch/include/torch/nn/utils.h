// Gradient clipping, and parameters as one vector.
#pragma once

#include <concepts>
#include <vector>

#include "torch/types.h"
#include "wick/optim/clip.h"

namespace torch::nn::utils {

using wick::optim::clip_grad_norm_;
using wick::optim::clip_grad_value_;

/// The same two for a single parameter. As templates they leave a braced list to the others.
template <std::same_as<Tensor> One>
double clip_grad_norm_(const One& parameter, strict::Double max_norm, strict::Double norm_type = 2,
                       strict::Bool error_if_nonfinite = false) {
  return clip_grad_norm_(std::vector{parameter}, max_norm, norm_type, error_if_nonfinite);
}
template <std::same_as<Tensor> One>
void clip_grad_value_(const One& parameter, double clip_value) {
  clip_grad_value_(std::vector{parameter}, clip_value);
}

/// All values, end to end.
Tensor parameters_to_vector(const std::vector<Tensor>& parameters);
/// Makes the parameters use consecutive parts of `values`.
void vector_to_parameters(const Tensor& values, const std::vector<Tensor>& parameters);

}  // namespace torch::nn::utils
