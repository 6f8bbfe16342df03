// ONNX's convolution, which the quantized operators use too.
#pragma once

#include "onnx/operators/window.h"

namespace wick::onnx {

// The attribute `group`.
int64_t read_groups(Setup& node);

// [N, C, ...] with `weight` [K, C / groups, ...], for any number of spatial dimensions and any padding.
Tensor convolve(const Tensor& x, const Tensor& weight, const Tensor& bias, WindowAxes axes, int64_t groups);

}  // namespace wick::onnx
