// Gathers gradients for the kernels that change them in place.
#pragma once

#include <vector>

#include "wick/tensor.h"

namespace wick::optim {

// The gradients that exist. A strided one, whose elements might share memory, is first replaced by a contiguous copy.
inline std::vector<Tensor> dense_gradients(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> gradients;
  for (const Tensor& parameter : parameters) {
    Tensor& gradient = parameter.mutable_grad();
    if (!gradient.defined()) continue;
    if (!gradient.is_contiguous()) gradient = gradient.detach().contiguous();
    gradients.push_back(gradient);
  }
  return gradients;
}

}  // namespace wick::optim
