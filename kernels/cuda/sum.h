// Sums whose error does not grow with their length, by Kahan's compensation. Doubles would be slow on most GPUs.
#pragma once

#include "kernels/cuda/values.h"

namespace wick::kernels::cuda {

struct Add {
  template <class T>
  WICK_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

// Moves `rest` into `total`, and leaves in it what the rounding has lost. A loop adds its terms to `rest`, calls this
// every few hundred of them at the latest, and ends with total + rest.
template <class T>
WICK_DEVICE void carry(T& total, T& rest) {
  const T next = total + rest;
  if constexpr (std::is_floating_point_v<T>) {
    rest = isfinite(next) ? rest - (next - total) : 0;
  } else {
    rest = 0;
  }
  total = next;
}

// Combines terms one after another.
template <class T, class Combine = Add>
struct Accumulator {
  WICK_DEVICE void add(T term) {
    if constexpr (std::is_same_v<Combine, Add>) {
      rest = rest + term;
      carry(value, rest);
    } else {
      value = Combine()(value, term);
    }
  }

  T value{};
  T rest{};
};

// The sum of a(p) b(p) for p from `begin` up to `end`.
template <class T, class A, class B>
WICK_DEVICE T sum_of_products(int64_t begin, int64_t end, A a, B b) {
  T total = 0;
  T rest = 0;
  WICK_KEEP_LOOP
  for (int64_t p = begin; p < end; ++p) {
    rest = fma(a(p), b(p), rest);
    if (p % 64 == 63) carry(total, rest);
  }
  return total + rest;
}

}  // namespace wick::kernels::cuda
