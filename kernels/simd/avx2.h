// Vec, Mask and Bits on AVX2. Another instruction set needs only another file like this one.
#pragma once

#include <immintrin.h>

#include <cstdint>

#include "kernels/inline.h"

namespace wick::kernels::avx2 {

inline constexpr int64_t kLanes = 8;

// A yes or no for each lane.
struct Mask {
  __m256 raw;
};

// An unsigned 32-bit integer in each lane.
struct Bits {
  Bits() = default;
  WICK_INLINE Bits(__m256i value) : raw(value) {}
  WICK_INLINE explicit Bits(uint32_t value) : raw(_mm256_set1_epi32(static_cast<int>(value))) {}
  __m256i raw;
};

// A float in each lane.
struct Vec {
  Vec() = default;
  WICK_INLINE Vec(__m256 value) : raw(value) {}
  template <class Number>
  WICK_INLINE explicit Vec(Number value) : raw(_mm256_set1_ps(static_cast<float>(value))) {}
  __m256 raw;
};

WICK_INLINE Vec operator+(Vec a, Vec b) { return _mm256_add_ps(a.raw, b.raw); }
WICK_INLINE Vec operator-(Vec a, Vec b) { return _mm256_sub_ps(a.raw, b.raw); }
WICK_INLINE Vec operator*(Vec a, Vec b) { return _mm256_mul_ps(a.raw, b.raw); }
WICK_INLINE Vec operator/(Vec a, Vec b) { return _mm256_div_ps(a.raw, b.raw); }
WICK_INLINE Vec operator-(Vec a) { return _mm256_xor_ps(a.raw, _mm256_set1_ps(-0.0F)); }
// a * b + c with one rounding.
WICK_INLINE Vec fma(Vec a, Vec b, Vec c) { return _mm256_fmadd_ps(a.raw, b.raw, c.raw); }
WICK_INLINE Vec sqrt(Vec a) { return _mm256_sqrt_ps(a.raw); }
WICK_INLINE Vec abs(Vec a) { return _mm256_andnot_ps(_mm256_set1_ps(-0.0F), a.raw); }
WICK_INLINE Vec nearbyint(Vec a) { return _mm256_round_ps(a.raw, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC); }
WICK_INLINE Vec floor(Vec a) { return _mm256_floor_ps(a.raw); }
// Where either is NaN, these give b.
WICK_INLINE Vec max(Vec a, Vec b) { return _mm256_max_ps(a.raw, b.raw); }
WICK_INLINE Vec min(Vec a, Vec b) { return _mm256_min_ps(a.raw, b.raw); }

WICK_INLINE Mask operator==(Vec a, Vec b) { return {_mm256_cmp_ps(a.raw, b.raw, _CMP_EQ_OQ)}; }
WICK_INLINE Mask operator!=(Vec a, Vec b) { return {_mm256_cmp_ps(a.raw, b.raw, _CMP_NEQ_UQ)}; }
WICK_INLINE Mask operator<(Vec a, Vec b) { return {_mm256_cmp_ps(a.raw, b.raw, _CMP_LT_OQ)}; }
WICK_INLINE Mask operator<=(Vec a, Vec b) { return {_mm256_cmp_ps(a.raw, b.raw, _CMP_LE_OQ)}; }
WICK_INLINE Mask operator>(Vec a, Vec b) { return b < a; }
WICK_INLINE Mask operator>=(Vec a, Vec b) { return b <= a; }
WICK_INLINE Mask operator|(Mask a, Mask b) { return {_mm256_or_ps(a.raw, b.raw)}; }
WICK_INLINE Vec select(Mask mask, Vec yes, Vec no) { return _mm256_blendv_ps(no.raw, yes.raw, mask.raw); }
// select(mask, value, 0), but cheaper.
WICK_INLINE Vec keep(Mask mask, Vec value) { return _mm256_and_ps(mask.raw, value.raw); }

WICK_INLINE Bits operator+(Bits a, Bits b) { return _mm256_add_epi32(a.raw, b.raw); }
WICK_INLINE Bits operator*(Bits a, Bits b) { return _mm256_mullo_epi32(a.raw, b.raw); }
WICK_INLINE Bits operator^(Bits a, Bits b) { return _mm256_xor_si256(a.raw, b.raw); }
WICK_INLINE Bits operator&(Bits a, Bits b) { return _mm256_and_si256(a.raw, b.raw); }
WICK_INLINE Bits operator>>(Bits a, unsigned n) { return _mm256_srli_epi32(a.raw, static_cast<int>(n)); }
WICK_INLINE Bits operator<<(Bits a, unsigned n) { return _mm256_slli_epi32(a.raw, static_cast<int>(n)); }
WICK_INLINE Mask operator==(Bits a, Bits b) { return {_mm256_castsi256_ps(_mm256_cmpeq_epi32(a.raw, b.raw))}; }
// For values below 2^31.
WICK_INLINE Mask operator<(Bits a, Bits b) { return {_mm256_castsi256_ps(_mm256_cmpgt_epi32(b.raw, a.raw))}; }

// Reinterpretation, and conversion by value through signed integers.
WICK_INLINE Bits as_bits(Vec a) { return _mm256_castps_si256(a.raw); }
WICK_INLINE Vec as_float(Bits a) { return _mm256_castsi256_ps(a.raw); }
WICK_INLINE Bits to_integer(Vec a) { return _mm256_cvtps_epi32(a.raw); }
WICK_INLINE Vec to_float(Bits a) { return _mm256_cvtepi32_ps(a.raw); }

// 0, 1, 2, ...
WICK_INLINE Bits lane_numbers() { return _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7); }
// The first `count` lanes. The count may be negative or above kLanes, within 32 bits.
WICK_INLINE Mask first_lanes(int64_t count) { return lane_numbers() < Bits(static_cast<uint32_t>(count)); }

// Bit i tells whether lane i is set.
WICK_INLINE uint64_t lane_bits(Mask mask) { return static_cast<uint32_t>(_mm256_movemask_ps(mask.raw)); }

// Combines all lanes with `op`, always in the same order.
template <class Op>
WICK_INLINE float fold_lanes(Vec a, Op op) {
  a = op(a, Vec(_mm256_permute2f128_ps(a.raw, a.raw, 1)));
  a = op(a, Vec(_mm256_permute_ps(a.raw, 0x4e)));
  return _mm256_cvtss_f32(op(a, Vec(_mm256_permute_ps(a.raw, 0xb1))).raw);
}

// Swaps lane j of rows[i] with lane i of rows[j]: within pairs of lanes, then fours, then across the halves.
WICK_INLINE void transpose(Vec (&rows)[kLanes]) {
  __m256 pairs[kLanes];
  __m256 fours[kLanes];
  for (int i = 0; i < kLanes; i += 2) {
    pairs[i] = _mm256_unpacklo_ps(rows[i].raw, rows[i + 1].raw);
    pairs[i + 1] = _mm256_unpackhi_ps(rows[i].raw, rows[i + 1].raw);
  }
  for (int i = 0; i < kLanes; i += 2) {
    const int first = i / 4 * 4 + i / 2 % 2;
    fours[i] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0x44);
    fours[i + 1] = _mm256_shuffle_ps(pairs[first], pairs[first + 2], 0xee);
  }
  for (int i = 0; i < 4; ++i) {
    rows[i] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x20);
    rows[i + 4] = _mm256_permute2f128_ps(fours[i], fours[i + 4], 0x31);
  }
}

// Loads and stores need no alignment. The partial ones touch only `count` elements, and load zeros beyond them.
WICK_INLINE Vec load(const float* from) { return _mm256_loadu_ps(from); }
WICK_INLINE void store(float* to, Vec a) { _mm256_storeu_ps(to, a.raw); }
WICK_INLINE Vec load_partial(const float* from, int64_t count) {
  return _mm256_maskload_ps(from, _mm256_castps_si256(first_lanes(count).raw));
}
WICK_INLINE void store_partial(float* to, Vec a, int64_t count) {
  _mm256_maskstore_ps(to, _mm256_castps_si256(first_lanes(count).raw), a.raw);
}

WICK_INLINE Vec load_float16(const uint16_t* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}
WICK_INLINE void store_float16(uint16_t* to, Vec a) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm256_cvtps_ph(a.raw, _MM_FROUND_TO_NEAREST_INT));
}
WICK_INLINE Vec load_bfloat16(const uint16_t* from) {
  return as_float(Bits(_mm256_cvtepu16_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)))) << 16U);
}
WICK_INLINE void store_bfloat16(uint16_t* to, Vec a) {
  const Bits all = as_bits(a);
  const Vec rounded = as_float(all + Bits(0x7fffU) + ((all >> 16U) & Bits(1U)));
  const __m256i high = (as_bits(select(a == a, rounded, as_float(Bits(0x7fc00000U)))) >> 16U).raw;
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm_packus_epi32(_mm256_castsi256_si128(high), _mm256_extracti128_si256(high, 1)));
}

WICK_INLINE Vec load_int8(const int8_t* from) {
  return to_float(_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from))));
}

// One byte for each lane. The values must be below 256.
WICK_INLINE Bits load_bytes(const uint8_t* from) {
  return _mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
}
WICK_INLINE void store_bytes(uint8_t* to, Bits a) {
  const __m128i words = _mm_packus_epi32(_mm256_castsi256_si128(a.raw), _mm256_extracti128_si256(a.raw, 1));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packus_epi16(words, words));
}

}  // namespace wick::kernels::avx2
