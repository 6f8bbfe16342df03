// The windows of images as columns, and back.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// The size of the windows, and where they lie.
struct UnfoldOptions {
  UnfoldOptions(ExpandingArray<2> kernel_size) : kernel_size_(kernel_size) {}
  TORCH_ARG(ExpandingArray<2>, kernel_size);
  TORCH_ARG(ExpandingArray<2>, dilation) = 1;
  TORCH_ARG(ExpandingArray<2>, padding) = 0;
  TORCH_ARG(ExpandingArray<2>, stride) = 1;
};

/// The same, with the size of the images that the columns are added into.
struct FoldOptions {
  FoldOptions(ExpandingArray<2> output_size, ExpandingArray<2> kernel_size)
      : output_size_(output_size), kernel_size_(kernel_size) {}
  TORCH_ARG(ExpandingArray<2>, output_size);
  TORCH_ARG(ExpandingArray<2>, kernel_size);
  TORCH_ARG(ExpandingArray<2>, dilation) = 1;
  TORCH_ARG(ExpandingArray<2>, padding) = 0;
  TORCH_ARG(ExpandingArray<2>, stride) = 1;
};

/// From [N, C, H, W] to a column for each window, and back by adding them up, as functions and as modules.
WICK_TORCH_SIZED_LAYER(Unfold, unfold,
                       wick::unfold(input, options.kernel_size(),
                                    {options.dilation(), options.padding(), options.stride()}));
WICK_TORCH_SIZED_LAYER(Fold, fold,
                       wick::fold(input, options.output_size(), options.kernel_size(),
                                  {options.dilation(), options.padding(), options.stride()}));

}  // namespace torch::nn
