// Loads vectors whose lanes lie apart in memory.
#pragma once

#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// Loads `count` <= kLanes elements one at a time, and zeros beyond them.
WICK_INLINE Vec gather(Input from, int64_t stride, int64_t count) {
  float floats[kLanes] = {};
  uint16_t halves[kLanes] = {};
  for (int64_t lane = 0; lane < count; ++lane) {
    if (from.dtype == kFloat32) {
      floats[lane] = static_cast<const float*>(from.data)[lane * stride];
    } else {
      halves[lane] = static_cast<const uint16_t*>(from.data)[lane * stride];
    }
  }
  return from.dtype == kFloat32 ? load(floats) : load(Input{halves, from.dtype}, 0);
}

// The fast way for kLanes such vectors that start at adjacent elements: lane j of square[i] is from[j * stride + i].
WICK_INLINE void gather_square(Input from, int64_t stride, Vec (&square)[kLanes]) {
  WICK_UNROLL
  for (int64_t lane = 0; lane < kLanes; ++lane) square[lane] = load(from, lane * stride);
  transpose(square);
}

}  // namespace wick::kernels::WICK_ISA
