// A dropout mask as a function of a key and an element's index. Backward computes it again instead of storing it.
#pragma once

#include <cstdint>

#include "kernels/inline.h"

namespace wick::kernels {

struct DropoutMask {
  uint64_t key = 0;
  uint32_t threshold = 0;  // an element is dropped if its 24 random bits are below this; 0 turns dropout off
  double scale = 1;        // the factor of the elements that stay

  WICK_INLINE explicit operator bool() const { return threshold != 0; }

  // A keyed multiply-xorshift hash of an index, for uint32_t or for SIMD Bits. The mask repeats after 2^32 elements.
  template <class Word>
  WICK_INLINE Word random_bits(Word index) const {
    // Without this first product, neighbours share their high bits and the mask correlates with itself.
    Word x = index * Word(0x9e3779b9U) + Word(static_cast<uint32_t>(key));
    x = (x ^ (x >> 16U)) * Word(0x21f0aaadU);
    x = (x ^ (x >> 15U) ^ Word(static_cast<uint32_t>(key >> 32U))) * Word(0x735a2d97U);
    return x >> 8U;
  }

  // Element `index` after dropout. As in PyTorch, a dropped NaN or infinity gives NaN.
  WICK_INLINE double apply(double value, int64_t index) const {
    return value * (random_bits(static_cast<uint32_t>(index)) < threshold ? 0.0 : scale);
  }
};

// The mask that drops with probability p, from 0 to 1.
WICK_INLINE DropoutMask dropout_mask(double p, uint64_t key) {
  const auto threshold = static_cast<uint32_t>(__builtin_ceil(p * 0x1p24));
  return {.key = key, .threshold = threshold, .scale = p < 1 ? 1 / (1 - p) : 0};
}

}  // namespace wick::kernels
