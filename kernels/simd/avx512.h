// Vec, Mask and Bits on AVX-512, with the operations that avx2.h describes.
#pragma once

#include <immintrin.h>

#include <cstdint>

#include "kernels/inline.h"

namespace wick::kernels::avx512 {

inline constexpr int64_t kLanes = 16;

struct Mask {
  __mmask16 raw;
};

struct Bits {
  Bits() = default;
  WICK_INLINE Bits(__m512i value) : raw(value) {}
  WICK_INLINE explicit Bits(uint32_t value) : raw(_mm512_set1_epi32(static_cast<int>(value))) {}
  __m512i raw;
};

struct Vec {
  Vec() = default;
  WICK_INLINE Vec(__m512 value) : raw(value) {}
  template <class Number>
  WICK_INLINE explicit Vec(Number value) : raw(_mm512_set1_ps(static_cast<float>(value))) {}
  __m512 raw;
};

WICK_INLINE Vec operator+(Vec a, Vec b) { return _mm512_add_ps(a.raw, b.raw); }
WICK_INLINE Vec operator-(Vec a, Vec b) { return _mm512_sub_ps(a.raw, b.raw); }
WICK_INLINE Vec operator*(Vec a, Vec b) { return _mm512_mul_ps(a.raw, b.raw); }
WICK_INLINE Vec operator/(Vec a, Vec b) { return _mm512_div_ps(a.raw, b.raw); }
WICK_INLINE Vec operator-(Vec a) { return _mm512_xor_ps(a.raw, _mm512_set1_ps(-0.0F)); }
WICK_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm512_fmadd_ps(a.raw, b.raw, c.raw); }
WICK_INLINE Vec sqrt(Vec a) { return _mm512_sqrt_ps(a.raw); }
WICK_INLINE Vec abs(Vec a) { return _mm512_abs_ps(a.raw); }
WICK_INLINE Vec nearbyint(Vec a) { return _mm512_roundscale_ps(a.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
WICK_INLINE Vec floor(Vec a) { return _mm512_floor_ps(a.raw); }
WICK_INLINE Vec max(Vec a, Vec b) { return _mm512_max_ps(a.raw, b.raw); }
WICK_INLINE Vec min(Vec a, Vec b) { return _mm512_min_ps(a.raw, b.raw); }

WICK_INLINE Mask operator==(Vec a, Vec b) { return {_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_EQ_OQ)}; }
WICK_INLINE Mask operator!=(Vec a, Vec b) { return {_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_NEQ_UQ)}; }
WICK_INLINE Mask operator<(Vec a, Vec b) { return {_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_LT_OQ)}; }
WICK_INLINE Mask operator<=(Vec a, Vec b) { return {_mm512_cmp_ps_mask(a.raw, b.raw, _CMP_LE_OQ)}; }
WICK_INLINE Mask operator>(Vec a, Vec b) { return b < a; }
WICK_INLINE Mask operator>=(Vec a, Vec b) { return b <= a; }
WICK_INLINE Mask operator|(Mask a, Mask b) { return {_kor_mask16(a.raw, b.raw)}; }
WICK_INLINE Vec select(Mask mask, Vec yes, Vec no) { return _mm512_mask_blend_ps(mask.raw, no.raw, yes.raw); }
WICK_INLINE Vec keep(Mask mask, Vec value) { return _mm512_maskz_mov_ps(mask.raw, value.raw); }

WICK_INLINE Bits operator+(Bits a, Bits b) { return _mm512_add_epi32(a.raw, b.raw); }
WICK_INLINE Bits operator*(Bits a, Bits b) { return _mm512_mullo_epi32(a.raw, b.raw); }
WICK_INLINE Bits operator^(Bits a, Bits b) { return _mm512_xor_si512(a.raw, b.raw); }
WICK_INLINE Bits operator&(Bits a, Bits b) { return _mm512_and_si512(a.raw, b.raw); }
WICK_INLINE Bits operator>>(Bits a, unsigned n) { return _mm512_srli_epi32(a.raw, n); }
WICK_INLINE Bits operator<<(Bits a, unsigned n) { return _mm512_slli_epi32(a.raw, n); }
WICK_INLINE Mask operator==(Bits a, Bits b) { return {_mm512_cmpeq_epi32_mask(a.raw, b.raw)}; }
WICK_INLINE Mask operator<(Bits a, Bits b) { return {_mm512_cmplt_epi32_mask(a.raw, b.raw)}; }

WICK_INLINE Bits as_bits(Vec a) { return _mm512_castps_si512(a.raw); }
WICK_INLINE Vec as_float(Bits a) { return _mm512_castsi512_ps(a.raw); }
WICK_INLINE Bits to_integer(Vec a) { return _mm512_cvtps_epi32(a.raw); }
WICK_INLINE Vec to_float(Bits a) { return _mm512_cvtepi32_ps(a.raw); }

WICK_INLINE Bits lane_numbers() { return _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0); }
WICK_INLINE Mask first_lanes(int64_t count) { return lane_numbers() < Bits(static_cast<uint32_t>(count)); }
WICK_INLINE uint64_t lane_bits(Mask mask) { return mask.raw; }

template <class Op>
WICK_INLINE float fold_lanes(Vec a, Op op) {
  a = op(a, Vec(_mm512_shuffle_f32x4(a.raw, a.raw, 0x4e)));
  a = op(a, Vec(_mm512_shuffle_f32x4(a.raw, a.raw, 0xb1)));
  a = op(a, Vec(_mm512_permute_ps(a.raw, 0x4e)));
  return _mm512_cvtss_f32(op(a, Vec(_mm512_permute_ps(a.raw, 0xb1))).raw);
}

// Interleaving row i with row i + 8 rotates the eight bits of an element's place by one. Four rounds swap their halves.
WICK_INLINE void transpose(Vec (&rows)[kLanes]) {
  const __m512i low = _mm512_set_epi32(23, 7, 22, 6, 21, 5, 20, 4, 19, 3, 18, 2, 17, 1, 16, 0);
  const __m512i high = (Bits(low) + Bits(8U)).raw;
  WICK_UNROLL
  for (int round = 0; round < 4; ++round) {
    Vec next[kLanes];
    WICK_UNROLL
    for (int i = 0; i < kLanes; ++i)
      next[i] = _mm512_permutex2var_ps(rows[i / 2].raw, i % 2 == 0 ? low : high, rows[i / 2 + 8].raw);
    WICK_UNROLL
    for (int i = 0; i < kLanes; ++i) rows[i] = next[i];
  }
}

WICK_INLINE Vec load(const float* from) { return _mm512_loadu_ps(from); }
WICK_INLINE void store(float* to, Vec a) { _mm512_storeu_ps(to, a.raw); }
WICK_INLINE Vec load_partial(const float* from, int64_t count) {
  return _mm512_maskz_loadu_ps(first_lanes(count).raw, from);
}
WICK_INLINE void store_partial(float* to, Vec a, int64_t count) {
  _mm512_mask_storeu_ps(to, first_lanes(count).raw, a.raw);
}

WICK_INLINE Vec load_float16(const uint16_t* from) { return _mm512_cvtph_ps(_mm256_loadu_epi16(from)); }
WICK_INLINE void store_float16(uint16_t* to, Vec a) {
  _mm256_storeu_epi16(to, _mm512_cvtps_ph(a.raw, _MM_FROUND_TO_NEAREST_INT));
}
WICK_INLINE Vec load_bfloat16(const uint16_t* from) {
  return as_float(Bits(_mm512_cvtepu16_epi32(_mm256_loadu_epi16(from))) << 16U);
}
WICK_INLINE void store_bfloat16(uint16_t* to, Vec a) {
  const Bits all = as_bits(a);
  const Vec rounded = as_float(all + Bits(0x7fffU) + ((all >> 16U) & Bits(1U)));
  const Bits high = as_bits(select(a == a, rounded, as_float(Bits(0x7fc00000U)))) >> 16U;
  _mm256_storeu_epi16(to, _mm512_cvtepi32_epi16(high.raw));
}

WICK_INLINE Vec load_int8(const int8_t* from) { return to_float(_mm512_cvtepi8_epi32(_mm_loadu_epi8(from))); }

WICK_INLINE Bits load_bytes(const uint8_t* from) { return _mm512_cvtepu8_epi32(_mm_loadu_epi8(from)); }
WICK_INLINE void store_bytes(uint8_t* to, Bits a) { _mm_storeu_epi8(to, _mm512_cvtepi32_epi8(a.raw)); }

}  // namespace wick::kernels::avx512
