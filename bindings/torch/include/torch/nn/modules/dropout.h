// Dropout of single elements and of whole channels.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

namespace functional {

/// `p` is the probability of zeroing. The functions must be told whether this is training.
struct DropoutFuncOptions {
  TORCH_ARG(double, p) = 0.5;
  TORCH_ARG(bool, training) = true;
  TORCH_ARG(bool, inplace) = false;
};
using Dropout2dFuncOptions = DropoutFuncOptions;

/// Zero elements, or channels, at random, and divide the others by 1 - p.
inline Tensor dropout(const Tensor& input, const DropoutFuncOptions& options = {}) {
  return detail::maybe_in_place(options.inplace() && options.training(), input,
                                [&](const Tensor& x) { return wick::dropout(x, options.p(), options.training()); });
}
inline Tensor dropout2d(const Tensor& input, const DropoutFuncOptions& options = {}) {
  return detail::maybe_in_place(options.inplace() && options.training(), input,
                                [&](const Tensor& x) { return wick::dropout2d(x, options.p(), options.training()); });
}

}  // namespace functional

/// The same for the modules.
struct DropoutOptions {
  /// Throws unless `p` is from 0 to 1.
  DropoutOptions(double p = 0.5);
  template <std::same_as<bool> B>
  DropoutOptions(B inplace) = delete;
  auto in_mode(bool training) const {
    return functional::DropoutFuncOptions().p(p_).training(training).inplace(inplace_);
  }
  TORCH_ARG(double, p);
  TORCH_ARG(bool, inplace) = false;
};
using Dropout2dOptions = DropoutOptions;

/// The modules, which do nothing in evaluation mode.
WICK_TORCH_STATELESS(Dropout, DropoutOptions, (const Tensor& input),
                     functional::dropout(input, options.in_mode(is_training())));
WICK_TORCH_STATELESS(Dropout2d, Dropout2dOptions, (const Tensor& input),
                     functional::dropout2d(input, options.in_mode(is_training())));

}  // namespace torch::nn
