// Dropout of a contiguous array. With the same mask it is its own gradient.
#pragma once

#include <cstdint>

#include "kernels/dropout/mask.h"
#include "kernels/kernel.h"

namespace wick::kernels {

// The two dtypes may differ, but both are float64 or neither is.
struct DropoutArgs {
  int64_t count = 0;
  Input in;
  Output out;
  DropoutMask mask;
};

extern const Kernel<DropoutArgs> dropout;

WICK_SIMD_DECLARE(void dropout(const Context& context, const DropoutArgs& args);)

namespace cuda {
void dropout(const Context& context, const DropoutArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
