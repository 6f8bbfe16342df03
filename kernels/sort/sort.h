// The order of the values in each row of a contiguous matrix.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// Writes the positions of a row's values in sorted order. Equal values keep their order, and NaN is the largest.
struct SortArgs {
  int64_t rows = 0;
  int64_t size = 0;
  Input in;
  int64_t* indices = nullptr;
  bool descending = false;
};

extern const Kernel<SortArgs> argsort;

WICK_SIMD_DECLARE(void argsort(const Context& context, const SortArgs& args);)

namespace cuda {
void argsort(const Context& context, const SortArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
