// Reductions of one row of adjacent elements, which several kernels share.
#pragma once

#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {

// The sum of term(x) over a row. Four running sums hide the latency of the additions.
template <class Term>
[[gnu::flatten]] inline float sum_row(Input row, int64_t size, Term term) {
  Vec totals[4] = {Vec(0), Vec(0), Vec(0), Vec(0)};
  int64_t done = 0;
  for (; done + 4 * kLanes <= size; done += 4 * kLanes) {
#pragma GCC unroll 4
    for (int k = 0; k < 4; ++k) totals[k] += term(load(row, done + k * kLanes));
  }
  Vec total = (totals[0] + totals[1]) + (totals[2] + totals[3]);
  for_each_vector(size - done, [&](int64_t i, int64_t n) { total += pad(term(load(row, done + i, n)), n, 0); });
  return sum_lanes(total);
}

inline float sum_row(Input row, int64_t size) {
  return sum_row(row, size, [](Vec x) { return x; });
}

// The largest value of a row that is not NaN.
inline float max_row(Input row, int64_t size) {
  Vec largest(-kInfinity);
  for_each_vector(size, [&](int64_t i, int64_t n) { largest = max(pad(load(row, i, n), n, -kInfinity), largest); });
  return max_lanes(largest);
}

// The sum of exp(x - shift) over a row.
inline float sum_exp_row(Input row, int64_t size, float shift) {
  return sum_row(row, size, [shift](Vec x) { return exp(x - Vec(shift)); });
}

}  // namespace wick::kernels::WICK_ISA
