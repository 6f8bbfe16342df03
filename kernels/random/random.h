// Fills a contiguous array with random values. Element i depends on the key and i alone.
#pragma once

#include <cmath>
#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

enum class Distribution : uint8_t {
  kUniform,  // offset + scale u, for u in [0, 1), held within [least, most]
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
  double least = -HUGE_VAL;  // both are values of the dtype
  double most = HUGE_VAL;
};

extern const Kernel<RandomArgs> random_fill;

// The bits of a uniform value. With more than the dtype holds, it could round up to 1.
WICK_INLINE unsigned uniform_bits(DType dtype) {
  return dtype == kFloat64 ? 53 : dtype == kFloat32 ? 24 : dtype == kFloat16 ? 11 : 8;
}

// The least distance between the values that are drawn. Kernels take a denormal float32 or float64 for zero.
WICK_INLINE double least_spacing(DType dtype) {
  return dtype == kFloat64 ? 0x1p-1022 : dtype == kFloat16 ? 0x1p-24 : 0x1p-126;
}

// The distance between the dtype's values around `value`.
WICK_INLINE double spacing(double value, DType dtype) {
  int exponent = 0;
  std::frexp(value, &exponent);
  return std::fmax(std::ldexp(1.0, exponent - static_cast<int>(uniform_bits(dtype))), least_spacing(dtype));
}

// The largest value of the dtype that is not above `value`. A 16-bit uniform draw is rounded so, which gives each value
// the share up to the next one, and the open bound none.
WICK_INLINE double round_down(double value, DType dtype) {
  const double step = spacing(value, dtype);
  return std::floor(value / step) * step;
}

inline constexpr double kTwoPi = 6.283185307179586;

WICK_SIMD_DECLARE(void random_fill(const Context& context, const RandomArgs& args);)

namespace cuda {
void random_fill(const Context& context, const RandomArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
