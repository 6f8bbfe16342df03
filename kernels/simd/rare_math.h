// The functions of Vec that only elementwise ops use: sine, cosine, arctangent, powers, log2 and log10.
#pragma once

#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {

// Applies a function of floats lane by lane. The compiler vectorizes one that has neither calls nor branches.
template <class Function>
WICK_INLINE Vec each_lane(Vec a, Vec b, Function function) {
  float first[kLanes];
  float second[kLanes];
  store(first, a);
  store(second, b);
  _Pragma("GCC unroll 1") for (int64_t i = 0; i < kLanes; ++i) first[i] = function(first[i], second[i]);
  return load(first);
}

// `usual`, except in the lanes that are `hard`, which a function of the C library answers.
template <class Function>
WICK_INLINE Vec or_library(Vec usual, Mask hard, Vec a, Vec b, Function function) {
  return first_set(hard) == kLanes ? usual : select(hard, each_lane(a, b, function), usual);
}

WICK_INLINE Mask is_odd(Bits n) { return (n & Bits(1U)) == Bits(1U); }

// sin(x + quarters pi / 2), from x = n pi / 2 + r with |r| <= pi / 4 and the Taylor series in r.
WICK_INLINE Vec turned_sine(Vec x, uint32_t quarters) {
  constexpr double kHalfPi[] = {0x1.921fb6p0, -0x1.777a5cp-25, -0x1.ee59dap-50};  // three floats that add up to it
  const Vec n = nearbyint(x * Vec(0.6366197723675814));
  const Vec r = fma(n, Vec(-kHalfPi[2]), fma(n, Vec(-kHalfPi[1]), fma(n, Vec(-kHalfPi[0]), x)));
  const Vec square = r * r;
  const Vec sine = fma(r * square, polynomial(square, -1.0 / 6, 1.0 / 120, -1.0 / 5040, 1.0 / 362880), r);
  const Vec cosine = polynomial(square, 1.0, -1.0 / 2, 1.0 / 24, -1.0 / 720, 1.0 / 40320, -1.0 / 3628800);
  const Bits quadrant = to_integer(n) + Bits(quarters);
  return as_float(as_bits(select(is_odd(quadrant), cosine, sine)) ^ ((quadrant >> 1U) << 31U));
}

// Beyond this, the rounding of x 2 / pi leaves r too far outside its range.
inline constexpr float kLargestAngle = 0x1p18F;

WICK_INLINE Vec sin(Vec x) {
  const Vec usual = select(x == Vec(0), x, turned_sine(x, 0));  // zero keeps its sign
  return or_library(usual, abs(x) > Vec(kLargestAngle), x, x, [](float a, float /*unused*/) { return sinf(a); });
}

WICK_INLINE Vec cos(Vec x) {
  const Mask hard = abs(x) > Vec(kLargestAngle);
  return or_library(turned_sine(x, 1), hard, x, x, [](float a, float /*unused*/) { return cosf(a); });
}

// atan |x| = atan c + atan t with t = (|x| - c) / (1 + c |x|). One of c = 0, 1 and infinity leaves |t| <= tan(pi / 8),
// for the Taylor series.
WICK_INLINE Vec atan(Vec x) {
  constexpr double kTangent = 0.41421356237309503;
  constexpr double kQuarterPi = 0.7853981633974483;
  const Vec size = abs(x);
  const Mask middle = size > Vec(kTangent);
  const Mask far = size > Vec(1 / kTangent);
  const Vec t = select(far, Vec(-1), size - keep(middle, Vec(1))) / select(far, size, Vec(1) + keep(middle, size));
  const Vec square = t * t;
  const Vec series = polynomial(square, -1.0 / 3, 1.0 / 5, -1.0 / 7, 1.0 / 9, -1.0 / 11, 1.0 / 13, -1.0 / 15, 1.0 / 17);
  const Vec angle = select(far, Vec(2 * kQuarterPi), keep(middle, Vec(kQuarterPi))) + fma(t * square, series, t);
  return as_float(as_bits(angle) ^ (as_bits(x) & as_bits(Vec(-0.0F))));
}

// The others work in double, so that a result that a float can hold, such as log10(1000) or 3^5, is exact.
template <class... Rest>
WICK_INLINE double polynomial(double x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return c0;
  } else {
    return __builtin_fma(polynomial(x, rest...), x, c0);
  }
}

// As log() does it, but to 1e-12. For a positive and finite x.
WICK_INLINE double precise_log2(float x) {
  const uint32_t shifted = __builtin_bit_cast(uint32_t, x) + (0x3f800000U - kRootHalfBits);
  const double m = __builtin_bit_cast(float, (shifted & 0x7fffffU) + kRootHalfBits);
  const double s = (m - 1) / (m + 1);
  const double series = polynomial(s * s, 1.0, 1.0 / 3, 1.0 / 5, 1.0 / 7, 1.0 / 9, 1.0 / 11, 1.0 / 13);
  return __builtin_fma(s * (2 / kLn2), series, static_cast<int32_t>(shifted >> 23U) - 127);
}

// 2^t = 2^n e^r with |r| <= ln(2) / 2, to 3e-10. For |t| < 1000.
WICK_INLINE double precise_exp2(double t) {
  constexpr double kRounder = 0x1.8p52 + 1023;  // the sum's last bits are then the exponent field of 2^n
  const double sum = t + kRounder;
  const double r = (t - (sum - kRounder)) * kLn2;
  return polynomial(r, 1.0, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040, 1.0 / 40320) *
         __builtin_bit_cast(double, __builtin_bit_cast(uint64_t, sum) << 52U);
}

WICK_INLINE Vec scaled_log2(Vec x, double scale) {
  const auto one = [scale](float a, float /*unused*/) { return static_cast<float>(precise_log2(a) * scale); };
  return with_edges_of_log(x, each_lane(x, x, one));
}
WICK_INLINE Vec log2(Vec x) { return scaled_log2(x, 1); }
WICK_INLINE Vec log10(Vec x) { return scaled_log2(x, 0.3010299956639812); }

// |x|^y = 2^(y log2 |x|). The library takes a NaN, an infinity, and what might leave the range of a double.
WICK_INLINE Vec pow(Vec x, Vec y) {
  const Vec size = select(x == Vec(0), Vec(1), abs(x));
  const auto one = [](float a, float b) { return static_cast<float>(precise_exp2(precise_log2(a) * b)); };
  const Vec of_zero = select(y > Vec(0), Vec(0), select(y < Vec(0), Vec(kInfinity), Vec(1)));
  const Vec magnitude = select(x == Vec(0), of_zero, each_lane(size, y, one));
  const Mask fraction = nearbyint(y) != y;
  const Bits sign = as_bits(x) & (to_integer(select(fraction | (abs(y) >= Vec(0x1p24F)), Vec(0), y)) << 31U);
  const Vec usual = select(keep(fraction, x) < Vec(0), Vec(__builtin_nanf("")), as_float(as_bits(magnitude) ^ sign));
  const Mask not_finite = x - x != y - y;  // NOLINT(misc-redundant-expression)
  return or_library(usual, (abs(y * log(size)) >= Vec(600)) | not_finite, x, y, powf);
}

WICK_INLINE Vec fmod(Vec x, Vec y) { return each_lane(x, y, fmodf); }

}  // namespace wick::kernels::WICK_ISA
