// How the paths that read a large operand in place, once, go through it.
#pragma once

#include "kernels/gemm/lookahead_simd.h"

namespace wick::kernels::WICK_ISA {

// So many runs of memory are read side by side, which keeps more cache lines in flight than one would.
inline constexpr int kStreams = 4;
inline constexpr int64_t kAheadBytes = 2048;

// What a pass over some runs fetches meanwhile: from `offset` bytes after the start of each, and `step` more each time.
// Where several passes read the same runs, each so fetches its share of the next ones.
struct Ahead {
  int64_t offset;
  int64_t step;
};

}  // namespace wick::kernels::WICK_ISA
