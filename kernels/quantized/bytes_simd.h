// What each instruction set has for the four bytes in a lane of Bits: a table look-up, and dot products.
//
// A dot product multiplies the levels in each lane with four signed bytes that are the same in all lanes, and adds the
// four products. There are two kinds:
//   WholeDot  has one instruction for that. It is newer than the sets that files are compiled for, so it is written as
//             assembly, and only a variant that has asked the CPU runs it.
//   PairDot   sums pairs of products in 16 bits, for as long as they cannot overflow, and then widens them.
// Levels are unsigned. But where a kind says kSignsBytes, those of 8 bits come as signed bytes, with 128 taken off.
#pragma once

#include <cstring>

#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// Quad q of a step's signed bytes, in every lane.
WICK_INLINE Bits quad_at(const uint8_t* codes, int q) {
  uint32_t quad = 0;
  std::memcpy(&quad, codes + 4 * q, sizeof quad);
  return Bits(quad);
}

#if defined(__aarch64__)

WICK_INLINE Bits load_words(const uint8_t* from) {
  return {vreinterpretq_u32_u8(vld1q_u8(from)), vreinterpretq_u32_u8(vld1q_u8(from + 16))};
}

// Replaces each byte, which is below 16, by that entry of a table.
WICK_INLINE Bits look_up(uint64_t low, uint64_t high, Bits bytes) {
  const uint8x16_t table = vcombine_u8(vcreate_u8(low), vcreate_u8(high));
  return {vreinterpretq_u32_u8(vqtbl1q_u8(table, vreinterpretq_u8_u32(bytes.low))),
          vreinterpretq_u32_u8(vqtbl1q_u8(table, vreinterpretq_u8_u32(bytes.high)))};
}

struct WholeDot {
  static constexpr bool kSignsBytes = true;

  // With one of the four quads in b, which so need no broadcast.
  template <int Quad>
  WICK_INLINE static uint32x4_t sdot(uint32x4_t sum, uint32x4_t a, int8x16_t b) {
#if defined(__ARM_FEATURE_DOTPROD)
    return vreinterpretq_u32_s32(vdotq_laneq_s32(vreinterpretq_s32_u32(sum), vreinterpretq_s8_u32(a), b, Quad));
#else
    // Its name would need an .arch directive, which takes the build's own extensions away from the rest of the file.
    // So it is encoded here, with a symbol for each register's number.
    asm(".ifndef .Lwick_v0\n"
        ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
        ".set .Lwick_v\\n, \\n\n.endr\n.endif\n"
        ".inst 0x4f80e000 | .Lwick_%0 | (.Lwick_%1 << 5) | (.Lwick_%2 << 16) | %c3"
        : "+w"(sum)
        : "w"(a), "w"(b), "i"(Quad % 2 << 21 | Quad / 2 << 11));
    return sum;
#endif
  }

  WICK_INLINE static Bits add(Bits sum, Bits levels, const uint8_t* codes, int q) {
    const int8x16_t quads = vreinterpretq_s8_u8(vld1q_u8(codes + q / 4 * 16));
    switch (q % 4) {
      case 0: return {sdot<0>(sum.low, levels.low, quads), sdot<0>(sum.high, levels.high, quads)};
      case 1: return {sdot<1>(sum.low, levels.low, quads), sdot<1>(sum.high, levels.high, quads)};
      case 2: return {sdot<2>(sum.low, levels.low, quads), sdot<2>(sum.high, levels.high, quads)};
      default: return {sdot<3>(sum.low, levels.low, quads), sdot<3>(sum.high, levels.high, quads)};
    }
  }
};

struct PairDot {
  static constexpr bool kSignsBytes = true;

  WICK_INLINE static Bits pairs(Bits levels, Bits quad) {
    const auto half = [b = vreinterpretq_s8_u32(quad.low)](uint32x4_t words) {
      const int8x16_t a = vreinterpretq_s8_u32(words);
      return vreinterpretq_u32_s16(vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
    };
    return {half(levels.low), half(levels.high)};
  }
  WICK_INLINE static Bits add_pairs(Bits a, Bits b) {
    return {vreinterpretq_u32_u16(vreinterpretq_u16_u32(a.low) + vreinterpretq_u16_u32(b.low)),
            vreinterpretq_u32_u16(vreinterpretq_u16_u32(a.high) + vreinterpretq_u16_u32(b.high))};
  }
  WICK_INLINE static Bits widen(Bits pairs) {
    return {vreinterpretq_u32_s32(vpaddlq_s16(vreinterpretq_s16_u32(pairs.low))),
            vreinterpretq_u32_s32(vpaddlq_s16(vreinterpretq_s16_u32(pairs.high)))};
  }
};

#else

struct WholeDot {
  static constexpr bool kSignsBytes = false;

  WICK_INLINE static Bits add(Bits sum, Bits levels, const uint8_t* codes, int q) {
    const Bits quad = quad_at(codes, q);
#if WICK_AVX512_EMULATED
    sum = _mm512_dpbusd_epi32(sum.raw, levels.raw, quad.raw);
#elif defined(WICK_ISA_avx512)
    asm("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(levels.raw), "v"(quad.raw));
#else
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(levels.raw), "x"(quad.raw));
#endif
    return sum;
  }
};

#if defined(WICK_ISA_avx512)

WICK_INLINE Bits load_words(const uint8_t* from) { return _mm512_loadu_si512(from); }

WICK_INLINE Bits look_up(uint64_t low, uint64_t high, Bits bytes) {
  const __m128i table = _mm_set_epi64x(static_cast<int64_t>(high), static_cast<int64_t>(low));
  return _mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), bytes.raw);
}

#else

WICK_INLINE Bits load_words(const uint8_t* from) { return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)); }

WICK_INLINE Bits look_up(uint64_t low, uint64_t high, Bits bytes) {
  const __m128i table = _mm_set_epi64x(static_cast<int64_t>(high), static_cast<int64_t>(low));
  return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), bytes.raw);
}

// vpmaddubsw saturates on a pair of whole bytes, so levels of 8 bits go through it a nibble at a time.
struct PairDot {
  static constexpr bool kSignsBytes = false;

  WICK_INLINE static Bits pairs(Bits levels, Bits quad) { return _mm256_maddubs_epi16(levels.raw, quad.raw); }
  // The compiler must not reorder the sums, or it would make all products first and run out of registers.
  WICK_INLINE static Bits add_pairs(Bits a, Bits b) {
    asm("vpaddw %1, %0, %0" : "+x"(a.raw) : "x"(b.raw));
    return a;
  }
  WICK_INLINE static Bits widen(Bits pairs, int16_t factor = 1) {
    return _mm256_madd_epi16(pairs.raw, _mm256_set1_epi16(factor));
  }
};

#endif
#endif

}  // namespace wick::kernels::WICK_ISA
