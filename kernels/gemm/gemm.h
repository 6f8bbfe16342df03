// The matrix product, with what follows a linear layer fused into its last pass.
#pragma once

#include <cstdint>

#include "kernels/dropout/mask.h"
#include "kernels/kernel.h"

namespace wick::kernels {

// A batch of matrices with any strides, in elements: a transposed matrix swaps two, and a broadcast one has a zero.
struct Matrix {
  Input values;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  int64_t batch_stride = 0;
};

enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu };

// c = residual + dropout(activation(a b + bias)), summed in float32 or better and rounded once. Any size may be 0.
// The operands may differ in dtype, but are all float64 if `c` is.
struct GemmArgs {
  int64_t batch = 1;
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Matrix a;    // [m, k]
  Matrix b;    // [k, n]
  Output c;    // [batch, m, n], contiguous
  Input bias;  // [n], optional
  Activation activation = Activation::kNone;
  DropoutMask dropout;  // indexed like c
  Input residual;       // laid out like c and apart from it, optional
};

extern const Kernel<GemmArgs> gemm;

}  // namespace wick::kernels
