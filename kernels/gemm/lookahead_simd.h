// Fetches memory into the cache a little at a time, so that waiting for it overlaps with arithmetic.
#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// A block of a matrix that will be read soon. The hardware cannot foresee it, because its runs are short.
class Lookahead {
 public:
  Lookahead() = default;

  // Spreads the block over `steps` calls of step(). It ignores one that has no unit stride.
  WICK_INLINE Lookahead(const Matrix& from, int64_t rows, int64_t columns, int64_t steps) {
    const bool by_rows = from.column_stride == 1;
    if (!by_rows && from.row_stride != 1) return;
    const int64_t size = element_size(from.values.dtype);
    run_ = static_cast<const char*>(from.values.data);
    run_bytes_ = (by_rows ? columns : rows) * size;
    stride_ = (by_rows ? from.row_stride : from.column_stride) * size;
    runs_left_ = by_rows ? rows : columns;
    lines_per_step_ = ceil_div(runs_left_ * (run_bytes_ / kLineBytes + 1), steps);
  }

  WICK_INLINE void step() {
    for (int64_t i = 0; i < lines_per_step_ && runs_left_ > 0; ++i) {
      __builtin_prefetch(run_ + offset_, 0, 2);
      offset_ += kLineBytes - static_cast<int64_t>(reinterpret_cast<uintptr_t>(run_ + offset_) % kLineBytes);
      if (offset_ < run_bytes_) continue;
      offset_ = 0;
      if (--runs_left_ > 0) run_ += stride_;
    }
  }

 private:
  static constexpr int64_t kLineBytes = 64;

  const char* run_ = nullptr;
  int64_t offset_ = 0;
  int64_t run_bytes_ = 0;
  int64_t stride_ = 0;
  int64_t runs_left_ = 0;
  int64_t lines_per_step_ = 0;
};

// Up to five blocks, fetched side by side.
class Lookaheads {
 public:
  WICK_INLINE void add(const Lookahead& block) { blocks_[count_++] = block; }
  WICK_INLINE void step() {
    for (int i = 0; i < count_; ++i) blocks_[i].step();
  }

 private:
  int count_ = 0;
  Lookahead blocks_[5];
};

}  // namespace wick::kernels::WICK_ISA
