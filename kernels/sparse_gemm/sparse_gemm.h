// Matrix products that skip zeros. After a ReLU, half or more of a layer's activations and of their gradients are zero.
#pragma once

#include "kernels/gemm/gemm.h"

namespace wick::kernels {

// The same product as `gemm`, but faster if `a` is mostly zeros. It is stored like any other matrix.
extern const Kernel<GemmArgs> sparse_gemm;

// c = scale (a b) where `pattern` is not zero, and zero elsewhere: the gradient that passes back through a ReLU.
// The operands may differ in dtype, but are all float64 if `c` is.
struct SampledGemmArgs {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  Matrix a;       // [m, k]
  Matrix b;       // [k, n]
  Input pattern;  // [m, n], contiguous, with no negative element
  double scale = 1;
  Output c;  // laid out like the pattern, and apart from it
};

extern const Kernel<SampledGemmArgs> sampled_gemm;

}  // namespace wick::kernels
