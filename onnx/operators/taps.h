// Interpolation along one dimension: which samples lie around a position, and what each of them weighs.
#pragma once

#include "onnx/operator.h"

namespace wick::onnx {

// Both have the shape of the positions, and one more dimension for the taps.
struct Taps {
  Tensor places;  // whole numbers in the positions' dtype, which may lie outside the input
  Tensor weights;
};

// The triangle filter, or Keys' cubic with the slope `a` at a distance of 1. A `width` above 1 stretches it.
Taps linear_taps(const Tensor& positions, double width = 1);
Taps cubic_taps(const Tensor& positions, double a, double width = 1);

// Such places as int64 indices below `size`: beyond its ends, the input repeats its first and last value.
Tensor clamped_indices(const Tensor& places, int64_t size);

// `x` with dimension `dim` replaced by [positions, taps]: each tap's sample times its weight.
Tensor weighted_samples(const Tensor& x, int64_t dim, const Taps& taps);

}  // namespace wick::onnx
