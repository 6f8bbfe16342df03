// Gives each row of a matrix to a team of threads: a warp if rows are short, and otherwise a block.
#pragma once

#include "kernels/cuda/sum.h"

namespace wick::kernels::cuda {

// It passes over NaN.
struct Larger {
  template <class T>
  WICK_DEVICE T operator()(T a, T b) const {
    return fmax(a, b);
  }
};

// Combines the values of each `Lanes` neighbouring lanes, which all get the result. The whole warp must call it.
template <int Lanes = kWarp, class T, class Combine>
WICK_DEVICE T fold_lanes(T value, Combine combine) {
  WICK_UNROLL
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    value = combine(value, __shfl_xor_sync(kAllLanes, value, distance));
  }
  return value;
}

// All members of a team must make the same calls.
struct Team {
  int member;
  int members;
  int64_t size;  // of the row

  // Calls body(i) for this member's share of the row.
  template <class Body>
  WICK_DEVICE void each(Body body) const {
    for (int64_t i = member; i < size; i += members) body(i);
  }

  // Combines `start` and term(i) over the row.
  template <class T, class Combine, class Term>
  WICK_DEVICE T fold(T start, Combine combine, Term term) const {
    Accumulator<T, Combine> own = {start};
    each([&](int64_t i) { own.add(term(i)); });
    T value = fold_lanes(own.value, combine);
    if (members == kWarp) return value;

    auto& of_warps = shared<T[kBlock / kWarp]>();
    if (lane_number() == 0) of_warps[warp_number()] = value;
    __syncthreads();
    value = start;
    for (const T part : of_warps) value = combine(value, part);
    __syncthreads();  // before the next fold overwrites them
    return value;
  }

  template <class T, class Term>
  WICK_DEVICE T sum(Term term) const {
    return fold(T(0), Add(), term);
  }
};

// Queues body(row, team) for each row.
template <class Body>
void for_each_row(const Context& context, int64_t rows, int64_t size, Body body) {
  const int members = size <= 1024 ? kWarp : kBlock;
  const int teams = static_cast<int>(smaller(kBlock / members, larger(rows, 1)));
  launch(context, {ceil_div(rows, teams), teams * members, sizeof(double[kBlock / kWarp])}, [=] __device__() {
    const int64_t row = block_number() * teams + thread_number() / members;
    if (row < rows) body(row, Team{thread_number() % members, members, size});
  });
}

// softmax(x) = exp(x - shift - log_sum).
template <class T>
struct Normalizer {
  WICK_DEVICE Normalizer(const Team& team, Input x)
      : shift(team.fold(minus_infinity<T>(), Larger(), [&](int64_t i) { return load<T>(x, i); })) {
    log_sum = log(team.sum<T>([&](int64_t i) { return exp(load<T>(x, i) - shift); }));
  }

  T shift;
  T log_sum;
};

}  // namespace wick::kernels::cuda
