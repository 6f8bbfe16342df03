// Fetches memory into the cache a little at a time, so that waiting for it overlaps with arithmetic.
#pragma once

#include "kernels/cache.h"
#include "kernels/gemm/gemm.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

enum class Cache : uint8_t { kL2 = 2, kL1 = 3 };

// Asks for the line `bytes` after `start`. That may lie beyond the array, so it is not made a pointer into it.
template <Cache Level = Cache::kL2>
WICK_INLINE void fetch(const void* start, int64_t bytes = 0) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  __builtin_prefetch(reinterpret_cast<const void*>(reinterpret_cast<uintptr_t>(start) + bytes), 0,
                     static_cast<int>(Level));
}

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
    offset_ = first_offset();
    run_bytes_ = (by_rows ? columns : rows) * size;
    stride_ = (by_rows ? from.row_stride : from.column_stride) * size;
    runs_left_ = by_rows ? rows : columns;
    const auto lines = static_cast<uint32_t>(runs_left_ * (run_bytes_ / kCacheLine + 1) + steps - 1);
    lines_per_step_ = lines / static_cast<uint32_t>(steps);  // some CPUs take three times as long over 64 bits
  }

  WICK_INLINE void step() {
    if (runs_left_ == 0) return;
    int64_t offset = offset_;
    for (int64_t i = lines_per_step_; i > 0; --i) {
      fetch(run_, offset);
      offset += kCacheLine;
      if (offset < run_bytes_) continue;
      if (--runs_left_ == 0) break;
      run_ += stride_;
      offset = first_offset();
    }
    offset_ = offset;
  }

 private:
  // Of the line that the run starts in.
  WICK_INLINE int64_t first_offset() const {
    return -static_cast<int64_t>(reinterpret_cast<uintptr_t>(run_) % kCacheLine);
  }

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
