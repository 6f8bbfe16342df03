// AVX-512's intrinsics for a CPU with only AVX2: SIMDe's, and the few that version 0.7 lacks.
//
// WICK_AVX512_EMULATED puts this file before each source of the avx512 variants, which are otherwise unchanged.
#pragma once
#pragma GCC system_header

// Calls compile several times as fast as the same code inlined into unrolled loops.
#define SIMDE_NO_INLINE
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>

#include <cstdint>
#include <cstring>

namespace wick::emulated {

template <class T>
using Sixteen [[gnu::vector_size(16 * sizeof(T))]] = T;

// Converts each of sixteen lanes as a cast would.
template <class From, class To, class Result, class Source>
[[gnu::noinline]] static Result convert(Source a) {
  return __builtin_bit_cast(Result, __builtin_convertvector(__builtin_bit_cast(Sixteen<From>, a), Sixteen<To>));
}

// Applies an operation of AVX2 to each half of a vector.
template <class Half, class Result, class Source, class Operation>
[[gnu::noinline]] static Result by_halves(Source a, Operation operation) {
  Half halves[2];
  std::memcpy(halves, &a, sizeof a);
  const decltype(operation(halves[0])) results[] = {operation(halves[0]), operation(halves[1])};
  return __builtin_bit_cast(Result, results);
}

// Like the instructions, these touch no memory outside the mask.
[[gnu::noinline]] static __m512 load_masked(__mmask16 mask, const float* from) {
  __m512 a = {};
  for (int i = 0; i < 16; ++i) {
    if (mask >> i & 1) a[i] = from[i];
  }
  return a;
}

[[gnu::noinline]] static void store_masked(float* to, __mmask16 mask, __m512 a) {
  for (int i = 0; i < 16; ++i) {
    if (mask >> i & 1) to[i] = a[i];
  }
}

// Each two bits of `order` pick a quarter: twice from a, and then twice from b.
[[gnu::noinline]] static __m512 shuffle_quarters(__m512 a, __m512 b, int order) {
  __m512 result;
  for (int i = 0; i < 16; ++i) result[i] = (i < 8 ? a : b)[(order >> i / 4 * 2 & 3) * 4 + i % 4];
  return result;
}

}  // namespace wick::emulated

// GCC defines some of these as macros when it does not optimize, and a newer SIMDe has more of them.
#undef _kor_mask16
#undef _mm_storeu_epi8
#undef _mm256_storeu_epi16
#undef _mm512_cmplt_epi32_mask
#undef _mm512_cvtepi32_epi16
#undef _mm512_cvtepi32_epi8
#undef _mm512_cvtepi32_ps
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepu16_epi32
#undef _mm512_cvtepu8_epi32
#undef _mm512_cvtph_ps
#undef _mm512_cvtps_epi32
#undef _mm512_cvtps_ph
#undef _mm512_cvtss_f32
#undef _mm512_extractf32x8_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_maskz_loadu_ps
#undef _mm512_permute_ps
#undef _mm512_shuffle_f32x4

#define _kor_mask16(a, b) static_cast<__mmask16>((a) | (b))
#define _mm_storeu_epi8(to, a) _mm_storeu_si128(reinterpret_cast<__m128i*>(to), a)
#define _mm256_storeu_epi16(to, a) _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), a)
#define _mm512_cmplt_epi32_mask(a, b) _mm512_cmpgt_epi32_mask(b, a)
#define _mm512_cvtepi32_epi16(a) ::wick::emulated::convert<uint32_t, uint16_t, __m256i>(a)
#define _mm512_cvtepi32_epi8(a) ::wick::emulated::convert<uint32_t, uint8_t, __m128i>(a)
#define _mm512_cvtepi32_ps(a) ::wick::emulated::convert<int32_t, float, __m512>(a)
#define _mm512_cvtepi8_epi32(a) ::wick::emulated::convert<int8_t, int32_t, __m512i>(a)
#define _mm512_cvtepu16_epi32(a) ::wick::emulated::convert<uint16_t, uint32_t, __m512i>(a)
#define _mm512_cvtepu8_epi32(a) ::wick::emulated::convert<uint8_t, uint32_t, __m512i>(a)
#define _mm512_cvtph_ps(a) ::wick::emulated::by_halves<__m128i, __m512>(a, [](__m128i h) { return _mm256_cvtph_ps(h); })
#define _mm512_cvtps_epi32(a) \
  ::wick::emulated::by_halves<__m256, __m512i>(a, [](__m256 h) { return _mm256_cvtps_epi32(h); })
#define _mm512_cvtps_ph(a, mode) \
  ::wick::emulated::by_halves<__m256, __m256i>(a, [](__m256 h) { return _mm256_cvtps_ph(h, mode); })
#define _mm512_cvtss_f32(a) (a)[0]
#define _mm512_extractf32x8_ps(a, half) _mm256_castsi256_ps(_mm512_extracti64x4_epi64(_mm512_castps_si512(a), half))
#define _mm512_mask_storeu_ps ::wick::emulated::store_masked
#define _mm512_maskz_loadu_ps ::wick::emulated::load_masked
#define _mm512_permute_ps(a, order) \
  ::wick::emulated::by_halves<__m256, __m512>(a, [](__m256 h) { return _mm256_permute_ps(h, order); })
#define _mm512_shuffle_f32x4 ::wick::emulated::shuffle_quarters

// The kernels' asm("") only holds a vector in a register, and none is wide enough here. In place of any other assembly,
// they call an intrinsic if this is set.
#define WICK_AVX512_EMULATED 1
#define asm(...) static_cast<void>(0)
