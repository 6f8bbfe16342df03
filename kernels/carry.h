// Keeps long sums from drifting.
//
// Each addition to a running sum loses up to half of its last place, and equal terms all lose it in the same direction.
// So a kernel adds only some hundreds of terms in float32, and carries their sum on to something that has more digits.
#pragma once

#include <cstdint>

#include "kernels/buffer.h"

namespace wick::kernels {

// The usual bound on the terms of a float32 running sum. At worst, that is then off by 6e-6 of itself.
inline constexpr int64_t kChain = 256;

// Looks after a matrix of float32 sums, to which a loop adds in steps. Now and then it moves them to double-precision
// totals. A short loop costs it no time and no memory.
class Carry {
 public:
  // The floats of scratch memory that so many steps and sums need.
  WICK_INLINE static int64_t room(int64_t steps, int64_t sums) { return steps > kPeriod ? round_up(2 * sums, 16) : 0; }

  WICK_INLINE Carry(float* sums, int64_t rows, int64_t columns, int64_t stride, float* memory)
      : sums_(sums), rows_(rows), columns_(columns), stride_(stride), totals_(reinterpret_cast<double*>(memory)) {}
  WICK_INLINE Carry(float* sums, int64_t size, float* memory) : Carry(sums, 1, size, size, memory) {}

  // Comes before each step, or before several.
  WICK_INLINE void step(int64_t count = 1) {
    if (steps_ >= kPeriod) move_to_totals();
    steps_ += count;
  }
  // Follows when a row of the sums has been multiplied by a factor.
  WICK_INLINE void scale(int64_t row, float factor) {
    for (int64_t j = 0; has_totals_ && j < columns_; ++j) totals_[row * columns_ + j] *= factor;
  }
  // Makes the sums whole again.
  WICK_INLINE void finish() {
    if (has_totals_) move_back();
  }

 private:
  static constexpr int64_t kPeriod = 128;

  void move_to_totals();
  void move_back();

  float* sums_;
  int64_t rows_;
  int64_t columns_;
  int64_t stride_;
  double* totals_;
  int64_t steps_ = 0;
  bool has_totals_ = false;
};

// A sum of doubles that keeps what each addition rounds away, by Knuth's TwoSum.
class CompensatedDouble {
 public:
  WICK_INLINE void operator+=(double term) {
    const double total = sum_ + term;
    const double added = total - sum_;
    lost_ += (sum_ - (total - added)) + (term - added);
    sum_ = total;
  }
  WICK_INLINE double value() const { return __builtin_isfinite(lost_) ? sum_ + lost_ : sum_; }

 private:
  double sum_ = 0;
  double lost_ = 0;
};

}  // namespace wick::kernels
