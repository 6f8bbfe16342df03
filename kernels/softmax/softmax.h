// Softmax and its logarithm along the rows of a contiguous matrix.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

struct SoftmaxArgs {
  int64_t rows = 0;
  int64_t size = 0;
  Input in;
  Output out;
  bool log = false;
};

extern const Kernel<SoftmaxArgs> softmax;

// softmax(x) = exp(x - shift - log_sum). The shift is the row's maximum, so that no exponential overflows.
struct SoftmaxRow {
  double shift = 0;
  double log_sum = 0;
};
SoftmaxRow reference_softmax_row(Input row, int64_t size);

WICK_SIMD_DECLARE(void softmax(const Context& context, const SoftmaxArgs& args);)

namespace cuda {
void softmax(const Context& context, const SoftmaxArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
