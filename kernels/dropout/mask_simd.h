// A dropout mask, a vector at a time.
#pragma once

#include "kernels/dropout/mask.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// The factors, 0 or mask.scale, of the kLanes elements from `index` on.
WICK_INLINE Vec dropout_factors(const DropoutMask& mask, int64_t index) {
  const Bits random = mask.random_bits(Bits(static_cast<uint32_t>(index)) + lane_numbers());
  return keep(Bits(mask.threshold - 1) < random, Vec(mask.scale));
}

}  // namespace wick::kernels::WICK_ISA
