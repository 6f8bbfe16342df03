// Vec, Mask and Bits on AArch64's NEON, with the operations that avx2.h describes.
//
// Each is a pair of registers. The 6 x 16 tile then fills 24 of the 32, and sums run in the same order as on AVX2.
#pragma once

#include <arm_neon.h>

#include <cstdint>
#include <cstring>

#include "kernels/inline.h"

namespace wick::kernels::neon {

inline constexpr int64_t kLanes = 8;

struct Mask {
  uint32x4_t low;
  uint32x4_t high;
};

struct Bits {
  Bits() = default;
  WICK_INLINE Bits(uint32x4_t first, uint32x4_t second) : low(first), high(second) {}
  WICK_INLINE explicit Bits(uint32_t value) : low(vdupq_n_u32(value)), high(low) {}
  uint32x4_t low;
  uint32x4_t high;
};

struct Vec {
  Vec() = default;
  WICK_INLINE Vec(float32x4_t first, float32x4_t second) : low(first), high(second) {}
  template <class Number>
  WICK_INLINE explicit Vec(Number value) : low(vdupq_n_f32(static_cast<float>(value))), high(low) {}
  float32x4_t low;
  float32x4_t high;
};

WICK_INLINE Bits as_bits(Vec a) { return {vreinterpretq_u32_f32(a.low), vreinterpretq_u32_f32(a.high)}; }
WICK_INLINE Vec as_float(Bits a) { return {vreinterpretq_f32_u32(a.low), vreinterpretq_f32_u32(a.high)}; }
WICK_INLINE Bits to_integer(Vec a) {
  return {vreinterpretq_u32_s32(vcvtnq_s32_f32(a.low)), vreinterpretq_u32_s32(vcvtnq_s32_f32(a.high))};
}
WICK_INLINE Vec to_float(Bits a) {
  return {vcvtq_f32_s32(vreinterpretq_s32_u32(a.low)), vcvtq_f32_s32(vreinterpretq_s32_u32(a.high))};
}

WICK_INLINE Mask operator==(Vec a, Vec b) { return {vceqq_f32(a.low, b.low), vceqq_f32(a.high, b.high)}; }
WICK_INLINE Mask operator!=(Vec a, Vec b) { return {~(a == b).low, ~(a == b).high}; }
WICK_INLINE Mask operator<(Vec a, Vec b) { return {vcltq_f32(a.low, b.low), vcltq_f32(a.high, b.high)}; }
WICK_INLINE Mask operator<=(Vec a, Vec b) { return {vcleq_f32(a.low, b.low), vcleq_f32(a.high, b.high)}; }
WICK_INLINE Mask operator>(Vec a, Vec b) { return b < a; }
WICK_INLINE Mask operator>=(Vec a, Vec b) { return b <= a; }
WICK_INLINE Mask operator|(Mask a, Mask b) { return {a.low | b.low, a.high | b.high}; }
WICK_INLINE Vec select(Mask mask, Vec yes, Vec no) {
  return {vbslq_f32(mask.low, yes.low, no.low), vbslq_f32(mask.high, yes.high, no.high)};
}
WICK_INLINE Vec keep(Mask mask, Vec value) {
  return as_float({mask.low & as_bits(value).low, mask.high & as_bits(value).high});
}

WICK_INLINE Vec operator+(Vec a, Vec b) { return {a.low + b.low, a.high + b.high}; }
WICK_INLINE Vec operator-(Vec a, Vec b) { return {a.low - b.low, a.high - b.high}; }
WICK_INLINE Vec operator*(Vec a, Vec b) { return {a.low * b.low, a.high * b.high}; }
WICK_INLINE Vec operator/(Vec a, Vec b) { return {a.low / b.low, a.high / b.high}; }
WICK_INLINE Vec operator-(Vec a) { return {-a.low, -a.high}; }
WICK_INLINE Vec fma(Vec a, Vec b, Vec c) { return {vfmaq_f32(c.low, a.low, b.low), vfmaq_f32(c.high, a.high, b.high)}; }
WICK_INLINE Vec sqrt(Vec a) { return {vsqrtq_f32(a.low), vsqrtq_f32(a.high)}; }
WICK_INLINE Vec abs(Vec a) { return {vabsq_f32(a.low), vabsq_f32(a.high)}; }
WICK_INLINE Vec nearbyint(Vec a) { return {vrndnq_f32(a.low), vrndnq_f32(a.high)}; }
WICK_INLINE Vec floor(Vec a) { return {vrndmq_f32(a.low), vrndmq_f32(a.high)}; }
// The kernels count on getting b where either is NaN, which neither of NEON's own maxima does.
WICK_INLINE Vec max(Vec a, Vec b) { return select(a > b, a, b); }
WICK_INLINE Vec min(Vec a, Vec b) { return select(a < b, a, b); }

WICK_INLINE Bits operator+(Bits a, Bits b) { return {a.low + b.low, a.high + b.high}; }
WICK_INLINE Bits operator*(Bits a, Bits b) { return {a.low * b.low, a.high * b.high}; }
WICK_INLINE Bits operator^(Bits a, Bits b) { return {a.low ^ b.low, a.high ^ b.high}; }
WICK_INLINE Bits operator&(Bits a, Bits b) { return {a.low & b.low, a.high & b.high}; }
WICK_INLINE Bits operator>>(Bits a, unsigned n) { return {a.low >> n, a.high >> n}; }
WICK_INLINE Bits operator<<(Bits a, unsigned n) { return {a.low << n, a.high << n}; }
WICK_INLINE Mask operator==(Bits a, Bits b) { return {vceqq_u32(a.low, b.low), vceqq_u32(a.high, b.high)}; }
WICK_INLINE Mask operator<(Bits a, Bits b) {
  return {vcltq_s32(vreinterpretq_s32_u32(a.low), vreinterpretq_s32_u32(b.low)),
          vcltq_s32(vreinterpretq_s32_u32(a.high), vreinterpretq_s32_u32(b.high))};
}

WICK_INLINE Bits lane_numbers() { return {uint32x4_t{0, 1, 2, 3}, uint32x4_t{4, 5, 6, 7}}; }
WICK_INLINE Mask first_lanes(int64_t count) { return lane_numbers() < Bits(static_cast<uint32_t>(count)); }

// The low half of each lane, and back.
WICK_INLINE uint16x8_t narrow(Bits a) { return vmovn_high_u32(vmovn_u32(a.low), a.high); }
WICK_INLINE Bits widen(uint16x8_t a) { return {vmovl_u16(vget_low_u16(a)), vmovl_high_u16(a)}; }

WICK_INLINE uint64_t lane_bits(Mask mask) {
  return vaddvq_u16(narrow({mask.low, mask.high}) & uint16x8_t{1, 2, 4, 8, 16, 32, 64, 128});
}

template <class Op>
WICK_INLINE float fold_lanes(Vec a, Op op) {
  a = op(a, Vec(a.high, a.low));
  a = op(a, Vec(vextq_f32(a.low, a.low, 2), a.high));
  return vgetq_lane_f32(op(a, Vec(vrev64q_f32(a.low), a.high)).low, 0);
}

// Transposes each 4 x 4 quarter, and swaps the two that are off the diagonal.
WICK_INLINE void transpose(Vec (&rows)[kLanes]) {
  Vec quarters[kLanes];
  for (int i = 0; i < kLanes; ++i) quarters[i] = rows[i];
  for (int quarter = 0; quarter < 4; ++quarter) {
    const int down = quarter / 2;
    const int across = quarter % 2;
    float32x4_t from[4];
    for (int i = 0; i < 4; ++i) from[i] = across == 0 ? quarters[4 * down + i].low : quarters[4 * down + i].high;
    const float32x4x2_t even = vzipq_f32(from[0], from[2]);
    const float32x4x2_t odd = vzipq_f32(from[1], from[3]);
    for (int i = 0; i < 4; ++i) {
      Vec& row = rows[4 * across + i];
      (down == 0 ? row.low : row.high) = vzipq_f32(even.val[i / 2], odd.val[i / 2]).val[i % 2];
    }
  }
}

WICK_INLINE Vec load(const float* from) { return {vld1q_f32(from), vld1q_f32(from + 4)}; }
WICK_INLINE void store(float* to, Vec a) {
  vst1q_f32(to, a.low);
  vst1q_f32(to + 4, a.high);
}
// NEON has no masked loads or stores.
WICK_INLINE Vec load_partial(const float* from, int64_t count) {
  float lanes[kLanes] = {};
  if (count > 0) std::memcpy(lanes, from, (count < kLanes ? count : kLanes) * sizeof(float));
  return load(lanes);
}
WICK_INLINE void store_partial(float* to, Vec a, int64_t count) {
  float lanes[kLanes];
  store(lanes, a);
  if (count > 0) std::memcpy(to, lanes, (count < kLanes ? count : kLanes) * sizeof(float));
}

WICK_INLINE Vec load_float16(const uint16_t* from) {
  const float16x8_t halves = vreinterpretq_f16_u16(vld1q_u16(from));
  return {vcvt_f32_f16(vget_low_f16(halves)), vcvt_high_f32_f16(halves)};
}
WICK_INLINE void store_float16(uint16_t* to, Vec a) {
  vst1q_u16(to, vreinterpretq_u16_f16(vcvt_high_f16_f32(vcvt_f16_f32(a.low), a.high)));
}
WICK_INLINE Vec load_bfloat16(const uint16_t* from) { return as_float(widen(vld1q_u16(from)) << 16U); }
WICK_INLINE void store_bfloat16(uint16_t* to, Vec a) {
  const Bits all = as_bits(a);
  const Vec rounded = as_float(all + Bits(0x7fffU) + ((all >> 16U) & Bits(1U)));
  vst1q_u16(to, narrow(as_bits(select(a == a, rounded, as_float(Bits(0x7fc00000U)))) >> 16U));
}

WICK_INLINE Vec load_int8(const int8_t* from) {
  const int16x8_t words = vmovl_s8(vld1_s8(from));
  return {vcvtq_f32_s32(vmovl_s16(vget_low_s16(words))), vcvtq_f32_s32(vmovl_high_s16(words))};
}

WICK_INLINE Bits load_bytes(const uint8_t* from) { return widen(vmovl_u8(vld1_u8(from))); }
WICK_INLINE void store_bytes(uint8_t* to, Bits a) { vst1_u8(to, vmovn_u16(narrow(a))); }

}  // namespace wick::kernels::neon
