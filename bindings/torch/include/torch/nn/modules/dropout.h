// Dropout of single elements and of whole channels.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// `p` is the probability of zeroing.
struct DropoutOptions {
  /// Throws unless `p` is from 0 to 1.
  DropoutOptions(double p = 0.5);
  template <std::same_as<bool> B>
  DropoutOptions(B inplace) = delete;
  TORCH_ARG(double, p);
  TORCH_ARG(bool, inplace) = false;
};
using Dropout2dOptions = DropoutOptions;

namespace functional {

/// The same for the functions, which must be told whether this is training.
struct DropoutFuncOptions {
  TORCH_ARG(double, p) = 0.5;
  TORCH_ARG(bool, training) = true;
  TORCH_ARG(bool, inplace) = false;
};
using Dropout2dFuncOptions = DropoutFuncOptions;

/// Zero elements, or channels, at random, and divide the others by 1 - p.
Tensor dropout(const Tensor& input, const DropoutFuncOptions& options = {});
Tensor dropout2d(const Tensor& input, const Dropout2dFuncOptions& options = {});

}  // namespace functional
}  // namespace torch::nn

namespace torch::detail {
inline nn::functional::DropoutFuncOptions in_mode(const nn::DropoutOptions& options, bool training) {
  return nn::functional::DropoutFuncOptions().p(options.p()).training(training).inplace(options.inplace());
}
}  // namespace torch::detail

namespace torch::nn {

/// The modules, which do nothing in evaluation mode.
WICK_TORCH_STATELESS(Dropout, DropoutOptions, (const Tensor& input),
                     functional::dropout(input, detail::in_mode(options, is_training())));
WICK_TORCH_STATELESS(Dropout2d, Dropout2dOptions, (const Tensor& input),
                     functional::dropout2d(input, detail::in_mode(options, is_training())));

}  // namespace torch::nn
