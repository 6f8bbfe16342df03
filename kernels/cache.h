// The size of a cache line, and strides that suit the cache.
#pragma once

#include <cstdint>

#include "kernels/buffer.h"

namespace wick::kernels {

inline constexpr int64_t kCacheLine = 64;  // in bytes
inline constexpr int64_t kLineFloats = kCacheLine / sizeof(float);

// The floats from one row of at least `floats` to the next. An odd number of cache lines spreads the rows over the sets
// of the cache.
WICK_INLINE int64_t spread_stride(int64_t floats) { return round_up(floats, kLineFloats) | kLineFloats; }

}  // namespace wick::kernels
