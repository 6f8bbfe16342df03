// How the paths that read a large operand in place, once, ask for it ahead of time.
#pragma once

#include "kernels/simd/vec.h"
#include "/tmp/knob.h"
#ifndef HINT
#define HINT 2
#endif

namespace wick::kernels::WICK_ISA {

// So many runs of memory are read side by side, which keeps more cache lines in flight than one would.
inline constexpr int kStreams = 4;
#define kAheadBytes KNOB(AHEAD, 2048)
inline constexpr int64_t kCacheLine = 64;

// The address may lie beyond the array, so it is not made a pointer into it.
WICK_INLINE void fetch(const void* start, int64_t bytes) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + bytes), 0, HINT);
}

// What a pass over some runs fetches meanwhile: from `offset` bytes after the start of each, and `step` more each time.
// Where several passes read the same runs, each so fetches its share of the next ones.
struct Ahead {
  int64_t offset;
  int64_t step;
};

// The floats from one packed row to the next. An odd number of cache lines spreads the rows over the sets of the cache.
WICK_INLINE int64_t spread_stride(int64_t floats) { return round_up(floats, 16) | 16; }

}  // namespace wick::kernels::WICK_ISA
