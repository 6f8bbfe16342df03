// Threefry-2x32 with 20 rounds (Salmon et al. 2011): 64 random bits as a function of a key and a counter.
#pragma once

#include <cstdint>

#include "kernels/inline.h"

namespace wick::kernels {

// Replaces the counter (low, high) with its random bits. Word is uint32_t or SIMD Bits: the rounds only add, rotate
// and xor, which every instruction set does well.
template <class Word>
WICK_INLINE void threefry(uint64_t key, Word& low, Word& high) {
  constexpr unsigned kRotations[] = {13, 15, 26, 6, 17, 29, 16, 24};
  const auto key_low = static_cast<uint32_t>(key);
  const auto key_high = static_cast<uint32_t>(key >> 32U);
  const uint32_t keys[] = {key_low, key_high, key_low ^ key_high ^ 0x1bd11bdaU};
  low = low + Word(keys[0]);
  high = high + Word(keys[1]);
  WICK_UNROLL
  for (uint32_t round = 1; round <= 20; ++round) {
    const unsigned rotation = kRotations[(round - 1) % 8];
    low = low + high;
    high = (high << rotation) ^ (high >> (32 - rotation)) ^ low;
    if (round % 4 != 0) continue;
    low = low + Word(keys[round / 4 % 3]);
    high = high + Word(keys[(round / 4 + 1) % 3] + round / 4);
  }
}

WICK_INLINE uint64_t random_bits(uint64_t key, uint64_t counter) {
  auto low = static_cast<uint32_t>(counter);
  auto high = static_cast<uint32_t>(counter >> 32U);
  threefry(key, low, high);
  return (uint64_t{high} << 32U) | low;
}

}  // namespace wick::kernels
