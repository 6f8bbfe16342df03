// Runs of consecutive items, into which kernels cut their work.
#pragma once

#include <cstdint>

#include "kernels/inline.h"

namespace wick::kernels {

struct Range {
  int64_t begin;
  int64_t size;

  WICK_INLINE int64_t end() const { return begin + size; }
};

// The i-th of the ranges of `step` items that cover `size`.
WICK_INLINE Range part(int64_t i, int64_t step, int64_t size) { return {i * step, smaller(step, size - i * step)}; }

}  // namespace wick::kernels
