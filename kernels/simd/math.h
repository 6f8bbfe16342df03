// Elementary functions of Vec, good to a few units in the last place, with IEEE results for NaN and infinity.
#pragma once

#include <math.h>  // NOLINT(modernize-deprecated-headers): the C functions, not the inline overloads of <cmath>

#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// c0 + c1 x + c2 x^2 + ...
template <class... Rest>
WICK_INLINE Vec polynomial(Vec x, double c0, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return Vec(c0);
  } else {
    return fma(polynomial(x, rest...), x, Vec(c0));
  }
}

// ln 2 in two parts. The first has few enough bits that its product with an exponent is exact.
inline constexpr double kLn2 = 0.6931471805599453;
inline constexpr double kLn2High = 0x1.63p-1;

// e^x = 2^n e^r with |r| <= ln(2) / 2, and e^r from its Taylor series. Results below 2e-38 become zero.
WICK_INLINE Vec exp(Vec x) {
  x = min(Vec(89), max(Vec(-87.3), x));
  const Vec n = nearbyint(x * Vec(1 / kLn2));
  const Vec r = fma(n, Vec(kLn2High - kLn2), fma(n, Vec(-kLn2High), x));
  // 2 e^r and 2^(n - 1), because 2^128 is no float.
  const Vec twice = polynomial(r, 2.0, 2.0, 1.0, 2.0 / 6, 2.0 / 24, 2.0 / 120, 2.0 / 720, 2.0 / 5040);
  return twice * as_float((to_integer(n) + Bits(126U)) << 23U);
}

inline constexpr uint32_t kRootHalfBits = 0x3f3504f3;

// `result` where x is positive and finite, and elsewhere what every logarithm gives.
WICK_INLINE Vec with_edges_of_log(Vec x, Vec result) {
  const Vec not_positive = select(x == Vec(0), Vec(-kInfinity), Vec(__builtin_nanf("")));
  return select(x > Vec(0), select(x == Vec(kInfinity), x, result), not_positive);
}

// x = 2^n m with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)) from its series.
WICK_INLINE Vec log(Vec x) {
  const Bits shifted = as_bits(x) + Bits(0x3f800000U - kRootHalfBits);
  const Vec n = to_float(shifted >> 23U) - Vec(127);
  const Vec m = as_float((shifted & Bits(0x7fffffU)) + Bits(kRootHalfBits));
  const Vec s = (m - Vec(1)) / (m + Vec(1));
  return with_edges_of_log(x, fma(n, Vec(kLn2), s * polynomial(s * s, 2.0, 2.0 / 3, 2.0 / 5, 2.0 / 7, 2.0 / 9)));
}

// Near zero the closed form cancels, so the Taylor series takes over.
WICK_INLINE Vec tanh(Vec x) {
  const Vec series = x * polynomial(x * x, 1.0, -1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835);
  return select(abs(x) < Vec(0.25), series, Vec(1) - Vec(2) / (exp(x + x) + Vec(1)));
}

// Formula 7.1.26 of Abramowitz and Stegun, whose absolute error is below 1.5e-7.
WICK_INLINE Vec erfc(Vec x) {
  const Vec t = Vec(1) / fma(abs(x), Vec(0.3275911), Vec(1));
  const Vec tail = t * polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429) * exp(-(x * x));
  return select(x < Vec(0), Vec(2) - tail, tail);
}

// Near zero, these three lose all their digits to cancellation unless they take another way.
WICK_INLINE Vec erf(Vec x) {
  const Vec series = polynomial(x * x, 1.0, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320);
  return select(abs(x) < Vec(0.5), Vec(1.1283791670955126) * x * series, Vec(1) - erfc(x));  // 2 / sqrt(pi)
}

WICK_INLINE Vec expm1(Vec x) {
  const Vec series = x * polynomial(x, 1.0, 1.0 / 2, 1.0 / 6, 1.0 / 24, 1.0 / 120, 1.0 / 720, 1.0 / 5040);
  return select(abs(x) < Vec(0.35), series, exp(x) - Vec(1));
}

// u - 1 is the x that survived the rounding of u, and log(u) / (u - 1) changes slowly.
WICK_INLINE Vec log1p(Vec x) {
  const Vec u = x + Vec(1);
  return select(u == Vec(1), x, select(u == Vec(kInfinity), u, log(u) * (x / (u - Vec(1)))));
}

}  // namespace wick::kernels::WICK_ISA
