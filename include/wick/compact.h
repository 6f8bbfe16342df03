// Frozen weights in less memory: 16-bit floats, or int8 in blocks.
#pragma once

#include "wick/ops/linear.h"
#include "wick/tensor.h"

namespace wick {

/// A matrix that is not trained. It is widened as it is read, so the values that it meets keep their own precision.
struct CompactMatrix {
  Tensor values;    ///< [rows, columns]: int8, or floats of up to 32 bits.
  Tensor scales{};  ///< For int8: a factor for each block of a row.
};

/// The matrix as kFloat32, kFloat16, kBFloat16 or kInt8. For kInt8 the rows must be a multiple of 32 long, and each 32
/// values are scaled so that the largest becomes 127.
CompactMatrix compact(const Tensor& matrix, DType dtype);
/// The float32 values that it stands for.
Tensor widen(const CompactMatrix& matrix);

/// linear() with a weight [out, in] that gets no gradient. The bias may be of any floating-point dtype.
Tensor compact_linear(const Tensor& input, const CompactMatrix& weight, const Tensor& bias = {},
                      const Epilogue& epilogue = {});
/// The listed rows, in float32.
Tensor compact_embedding(const CompactMatrix& weight, const Tensor& indices);

}  // namespace wick
