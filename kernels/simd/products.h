// The operations that only dot products need, for each instruction set.
#pragma once

#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// Keeps the compiler from loading a vector again for each instruction that uses it.
WICK_INLINE Vec in_register(Vec value) {
#if !defined(__aarch64__)
  asm("" : "+v"(value.raw));
#endif
  return value;
}

// Stores the sum of the lanes of each of four vectors, in less than half the steps of four calls of sum_lanes().
WICK_INLINE void store_sums(float* to, const Vec (&v)[4]) {
#if defined(__aarch64__)
  const auto pair = [&](int i) { return vpaddq_f32(v[i].low + v[i].high, v[i + 1].low + v[i + 1].high); };
  vst1q_f32(to, vpaddq_f32(pair(0), pair(2)));
#else
#if defined(WICK_ISA_avx512)
  const auto narrow = [&](int i) { return _mm512_castps512_ps256(v[i].raw) + _mm512_extractf32x8_ps(v[i].raw, 1); };
#else
  const auto narrow = [&](int i) { return v[i].raw; };
#endif
  const auto pair = [](__m256 a, __m256 b) { return _mm256_unpacklo_ps(a, b) + _mm256_unpackhi_ps(a, b); };
  const __m256 first = pair(narrow(0), narrow(1));
  const __m256 second = pair(narrow(2), narrow(3));
  const __m256 all = _mm256_shuffle_ps(first, second, 0x44) + _mm256_shuffle_ps(first, second, 0xee);
  _mm_storeu_ps(to, _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1));
#endif
}

}  // namespace wick::kernels::WICK_ISA
