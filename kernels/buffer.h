// Pointers that know their element type, so that one compiled kernel serves every dtype.
#pragma once

#include <cstdint>

#include "kernels/inline.h"
#include "wick/dtype.h"

namespace wick::kernels {

// Values that a kernel reads. A null one stands for an optional operand that is absent.
struct Input {
  const void* data = nullptr;
  DType dtype = kFloat32;

  WICK_INLINE explicit operator bool() const { return data != nullptr; }
  WICK_INLINE Input operator+(int64_t elements) const {
    return {static_cast<const char*>(data) + elements * element_size(dtype), dtype};
  }
  // Element i. These are slow, and meant for reference kernels.
  double operator[](int64_t i) const;
  int64_t integer(int64_t i) const;
};

// Values that a kernel writes.
struct Output {
  void* data = nullptr;
  DType dtype = kFloat32;

  WICK_INLINE explicit operator bool() const { return data != nullptr; }
  WICK_INLINE operator Input() const { return {data, dtype}; }
  WICK_INLINE Output operator+(int64_t elements) const {
    return {static_cast<char*>(data) + elements * element_size(dtype), dtype};
  }
  double operator[](int64_t i) const;
  // Stores element i, rounding to the nearest float or cutting off a fraction. Integers wrap around.
  void set(int64_t i, double value) const;
  void set_integer(int64_t i, int64_t value) const;
};

// Whether SIMD kernels, which compute in float32, can take this dtype.
WICK_INLINE bool fits_float32(DType dtype) { return is_floating_point(dtype) && dtype != kFloat64; }

WICK_INLINE bool is_aligned(Input array, int64_t bytes) { return reinterpret_cast<uintptr_t>(array.data) % bytes == 0; }

// Takes the last coordinate off a row-major index.
WICK_INLINE int64_t take(int64_t& index, int64_t size) {
  const int64_t last = index % size;
  index /= size;
  return last;
}

WICK_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
WICK_INLINE int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }
// std::min and std::max may not be used in SIMD files: see inline.h.
WICK_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
WICK_INLINE int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }

}  // namespace wick::kernels
