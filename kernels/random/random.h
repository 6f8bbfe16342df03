// Fills a contiguous array with random values. Element i depends on the key and i alone.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

enum class Distribution : uint8_t {
  kUniform,  // offset + scale u, for u in [0, 1)
  kNormal,   // offset + scale z, for a standard normal z
  kInteger,  // low + an integer below `range`
};

struct RandomArgs {
  int64_t count = 0;
  Output out;
  uint64_t key = 0;
  Distribution distribution = Distribution::kUniform;
  double offset = 0;
  double scale = 1;
  int64_t low = 0;
  uint64_t range = 1;
};

extern const Kernel<RandomArgs> random_fill;

// The bits of a uniform value. With more than the dtype holds, it could round up to 1.
WICK_INLINE unsigned uniform_bits(DType dtype) {
  return dtype == kFloat64 ? 53 : dtype == kFloat32 ? 24 : dtype == kFloat16 ? 11 : 8;
}

inline constexpr double kTwoPi = 6.283185307179586;

WICK_SIMD_DECLARE(void random_fill(const Context& context, const RandomArgs& args);)

namespace cuda {
void random_fill(const Context& context, const RandomArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
