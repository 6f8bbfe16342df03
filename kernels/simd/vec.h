// What a *simd.cpp file builds on: the instruction set's Vec, and loops and loads over any float dtype.
//
// Such a file is compiled once for each instruction set, with WICK_ISA naming its namespace. It must use no template
// or inline function of the standard library: see kernels/inline.h.
#pragma once

#include <cstdint>
#include <cstring>

#include "kernels/buffer.h"
#if defined(__aarch64__)
#include "kernels/simd/neon.h"
#elif defined(WICK_ISA_avx512)
#include "kernels/simd/avx512.h"
#else
#include "kernels/simd/avx2.h"
#endif

namespace wick::kernels::WICK_ISA {

inline constexpr float kInfinity = __builtin_inff();

WICK_INLINE Vec& operator+=(Vec& a, Vec b) { return a = a + b; }
WICK_INLINE Vec& operator*=(Vec& a, Vec b) { return a = a * b; }
WICK_INLINE float sum_lanes(Vec a) {
  return fold_lanes(a, [](Vec x, Vec y) { return x + y; });
}
WICK_INLINE float max_lanes(Vec a) {
  return fold_lanes(a, [](Vec x, Vec y) { return max(x, y); });
}
// The number of the first lane that is set, or kLanes.
WICK_INLINE int first_set(Mask mask) { return __builtin_ctzll(lane_bits(mask) | (1U << kLanes)); }

// Loads `count` <= kLanes elements from index i, and zeros beyond them. The branch on the dtype always goes the same
// way within a loop, which makes it cheaper than a copy of each kernel for each dtype.
WICK_INLINE Vec load(Input from, int64_t i, int64_t count = kLanes) {
  if (from.dtype == kFloat32) {
    const float* floats = static_cast<const float*>(from.data) + i;
    return count == kLanes ? load(floats) : load_partial(floats, count);
  }
  const uint16_t* halves = static_cast<const uint16_t*>(from.data) + i;
  uint16_t tail[kLanes] = {};
  if (count != kLanes) halves = static_cast<const uint16_t*>(std::memcpy(tail, halves, count * sizeof(uint16_t)));
  return from.dtype == kFloat16 ? load_float16(halves) : load_bfloat16(halves);
}

// Stores the first `count` <= kLanes lanes at index i.
WICK_INLINE void store(Output to, int64_t i, Vec value, int64_t count = kLanes) {
  if (to.dtype == kFloat32) {
    float* floats = static_cast<float*>(to.data) + i;
    return count == kLanes ? store(floats, value) : store_partial(floats, value, count);
  }
  uint16_t* halves = static_cast<uint16_t*>(to.data) + i;
  uint16_t tail[kLanes];
  uint16_t* target = count == kLanes ? halves : tail;
  to.dtype == kFloat16 ? store_float16(target, value) : store_bfloat16(target, value);
  if (count != kLanes) std::memcpy(halves, tail, count * sizeof(uint16_t));
}

// Calls body(i, count) for each vector of `size` elements. Only the last call can have count < kLanes, and the
// compiler knows it. Capture Input and Output by value, or each store makes it load them again.
template <class Body>
[[gnu::flatten]] inline void for_each_vector(int64_t size, Body body) {
  int64_t i = 0;
  for (; i + kLanes <= size; i += kLanes) body(i, kLanes);
  if (i < size) body(i, (size - i) % kLanes);
}

// Calls body(buffer), compiled once for each dtype, for the few loops in which even that branch is too dear.
template <class Buffer, class Body>
[[gnu::flatten]] inline void with_known_dtype(Buffer buffer, Body body) {
  if (buffer.dtype == kFloat32) return body(Buffer{buffer.data, kFloat32});
  if (buffer.dtype == kFloat16) return body(Buffer{buffer.data, kFloat16});
  return body(Buffer{buffer.data, kBFloat16});
}

// `value` in the first `count` lanes and `filler` in the others.
WICK_INLINE Vec pad(Vec value, int64_t count, float filler) {
  return count == kLanes ? value : select(first_lanes(count), value, Vec(filler));
}

}  // namespace wick::kernels::WICK_ISA
