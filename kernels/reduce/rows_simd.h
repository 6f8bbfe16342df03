// Reductions of one row of adjacent elements, which several kernels share.
#pragma once

#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {

// The elements of a row that are summed in one go. A longer row is a tree of such sums.
inline constexpr int64_t kRowChunk = 8192;

// The sum of term(x) over a short row. Four running sums hide the latency of the additions.
template <class Term>
WICK_INLINE float sum_chunk(Input row, int64_t size, Term term) {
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

// The same over any row.
template <class Term>
[[gnu::flatten, gnu::noinline]] float sum_tree(Input row, int64_t size, Term term) {
  if (size <= kRowChunk) return sum_chunk(row, size, term);
  const int64_t half = round_up(size / 2, kRowChunk / 2);
  return sum_tree(row, half, term) + sum_tree(row + half, size - half, term);
}

// The same with no call for a short row, where the caller may know the dtype.
template <class Term>
WICK_INLINE float sum_row(Input row, int64_t size, Term term) {
  return size <= kRowChunk ? sum_chunk(row, size, term) : sum_tree(row, size, term);
}

inline float sum_row(Input row, int64_t size) {
  return sum_tree(row, size, [](Vec x) { return x; });
}

// The largest value of a row that is not NaN.
inline float max_row(Input row, int64_t size) {
  Vec largest(-kInfinity);
  for_each_vector(size, [&](int64_t i, int64_t n) { largest = max(pad(load(row, i, n), n, -kInfinity), largest); });
  return max_lanes(largest);
}

// The sum of exp(x - shift) over a row.
inline float sum_exp_row(Input row, int64_t size, float shift) {
  return sum_tree(row, size, [shift](Vec x) { return exp(x - Vec(shift)); });
}

}  // namespace wick::kernels::WICK_ISA
