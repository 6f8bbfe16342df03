// Winograd's transforms along one axis, on a vector of channels at a time.
#pragma once

#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA::winograd {

// The points are 0, a, -a, b, -b and infinity. These two leave a quarter of the rounding error that 1 and 2 would, and
// their powers are exact in float32.
inline constexpr double kA = 11.0 / 16;
inline constexpr double kB = 3.0 / 2;

// Runs of vectors that one transform reads or writes.
template <int Count>
struct Line {
  WICK_INLINE Vec& operator[](int i) { return values[i]; }
  WICK_INLINE const Vec& operator[](int i) const { return values[i]; }
  Vec values[Count];
};

// The values of a polynomial of 3 or 4 coefficients at the points. At infinity that is its last coefficient.
template <int Count>
WICK_INLINE Line<6> evaluate(const Line<Count>& c) {
  const auto even = [&](double p) { return fma(Vec(p * p), c[2], c[0]); };
  const auto odd = [&](double p) { return Count == 4 ? fma(Vec(p * p), c[Count - 1], c[1]) : c[1]; };
  return {c[0],
          fma(Vec(kA), odd(kA), even(kA)),
          fma(Vec(-kA), odd(kA), even(kA)),
          fma(Vec(kB), odd(kB), even(kB)),
          fma(Vec(-kB), odd(kB), even(kB)),
          c[Count - 1]};
}

// The transpose of evaluate(): result i is the sum of the values times their points to the power of i.
template <int Count>
WICK_INLINE Line<Count> moments(const Line<6>& v) {
  const Vec even_a = v[1] + v[2];
  const Vec even_b = v[3] + v[4];
  const Vec odd_a = v[1] - v[2];
  const Vec odd_b = v[3] - v[4];
  Line<Count> result;
  result[0] = v[0] + even_a + even_b;
  result[1] = fma(Vec(kA), odd_a, Vec(kB) * odd_b);
  if constexpr (Count == 3) {
    result[2] = fma(Vec(kA * kA), even_a, fma(Vec(kB * kB), even_b, v[5]));
  } else {
    result[2] = fma(Vec(kA * kA), even_a, Vec(kB * kB) * even_b);
    result[3] = fma(Vec(kA * kA * kA), odd_a, fma(Vec(kB * kB * kB), odd_b, v[5]));
  }
  return result;
}

// The transpose of Lagrange's interpolation, less its denominators. A point's value is the pixels' dot product with
// the coefficients of the polynomial whose roots are the other finite points.
WICK_INLINE Line<6> lagrange(const Line<6>& d) {
  const auto even = [&](double other) { return fma(Vec(-other * other), d[2], d[4]); };
  const auto odd = [&](double other) { return fma(Vec(-other * other), d[1], d[3]); };
  const auto all_four = [&](int i) {
    return fma(Vec(kA * kA * kB * kB), d[i], fma(Vec(-kA * kA - kB * kB), d[i + 2], d[i + 4]));
  };
  return {all_four(0),
          fma(Vec(kA), odd(kB), even(kB)),
          fma(Vec(-kA), odd(kB), even(kB)),
          fma(Vec(kB), odd(kA), even(kA)),
          fma(Vec(-kB), odd(kA), even(kA)),
          all_four(1)};
}

// Divides by those denominators, which is cheapest on the weight's side.
WICK_INLINE Line<6> normalize(const Line<6>& v) {
  const Vec at_a(1 / (2 * kA * kA * (kA * kA - kB * kB)));
  const Vec at_b(1 / (2 * kB * kB * (kB * kB - kA * kA)));
  return {v[0] * Vec(1 / (kA * kA * kB * kB)), v[1] * at_a, v[2] * at_a, v[3] * at_b, v[4] * at_b, v[5]};
}

// Transforms a square of read(row, column) down its columns and then along its rows, for write(row, column, value).
template <int From, int To, class Transform, class Read, class Write>
WICK_INLINE void transform_square(Transform transform, Read read, Write write) {
  Line<From> rows[To];
  WICK_UNROLL
  for (int j = 0; j < From; ++j) {
    Line<From> column;
    WICK_UNROLL
    for (int i = 0; i < From; ++i) column[i] = read(i, j);
    const Line<To> result = transform(column);
    WICK_UNROLL
    for (int i = 0; i < To; ++i) rows[i][j] = result[i];
  }
  WICK_UNROLL
  for (int i = 0; i < To; ++i) {
    const Line<To> result = transform(rows[i]);
    WICK_UNROLL
    for (int j = 0; j < To; ++j) write(i, j, result[j]);
  }
}

}  // namespace wick::kernels::WICK_ISA::winograd
