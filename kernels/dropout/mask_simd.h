// A dropout mask, a vector at a time.
#pragma once

#include "kernels/dropout/mask.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// The factors, 0 or mask.scale, of the elements with these indices.
WICK_INLINE Vec dropout_factors(const DropoutMask& mask, Bits indices) {
  return keep(Bits(mask.threshold - 1) < mask.random_bits(indices), Vec(mask.scale));
}

// Those of the kLanes elements from `index` on.
WICK_INLINE Vec dropout_factors(const DropoutMask& mask, int64_t index) {
  return dropout_factors(mask, Bits(static_cast<uint32_t>(index)) + lane_numbers());
}

}  // namespace wick::kernels::WICK_ISA
