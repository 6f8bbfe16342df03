// Max and average pooling of channels-last images, over sliding windows or adaptive ones.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// The places first, first + dilation, ... that one window covers inside the image, along one axis.
struct Span {
  int64_t first;
  int64_t count;
  int64_t padded_count;  // with those in the padding
};

// Where the windows lie along one axis.
struct PoolAxis {
  int64_t size = 1;  // of the input, at least 1
  int64_t windows = 1;
  int64_t kernel = 0;  // 0 for adaptive windows, which share the input out as evenly as they can
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;

  WICK_INLINE Span span(int64_t window) const {
    if (kernel == 0) {
      const int64_t first = window * size / windows;
      const int64_t count = ceil_div((window + 1) * size, windows) - first;
      return {first, count, count};
    }
    const int64_t start = window * stride - padding;
    const int64_t skipped = taps_before(0, start);
    return {start + skipped * dilation, taps_before(size, start) - skipped, taps_before(size + padding, start)};
  }

  // The windows from first_window(i) up to but without end_window(i) are all that can cover place i.
  WICK_INLINE int64_t first_window(int64_t i) const {
    return kernel == 0 ? i * windows / size : ceil_div(larger(i + padding - (kernel - 1) * dilation, 0), stride);
  }
  WICK_INLINE int64_t end_window(int64_t i) const {
    return kernel == 0 ? ceil_div((i + 1) * windows, size) : smaller((i + padding) / stride + 1, windows);
  }

  // No span has a larger count.
  WICK_INLINE int64_t longest() const { return smaller(size, kernel == 0 ? size / larger(windows, 1) + 2 : kernel); }

 private:
  WICK_INLINE int64_t taps_before(int64_t place, int64_t start) const {
    return smaller(ceil_div(larger(place - start, 0), dilation), kernel);
  }
};

// x and dx are contiguous [batch, rows.size, columns.size, channels], and y and dy [batch, rows.windows,
// columns.windows, channels]. They have one dtype.
struct PoolProblem {
  int64_t batch = 0;
  int64_t channels = 0;
  PoolAxis rows;
  PoolAxis columns;
};

// y is the first largest value of each window, or its last NaN. A window with only padding gives -infinity.
struct MaxPoolArgs {
  PoolProblem problem;
  Input x;
  Output y;
  Output winners;  // optional, like y, uint8 or int32: which of the window's places in the image won, row by row
};

struct MaxPoolBackwardArgs {
  PoolProblem problem;
  Input winners;
  Input dy;
  Output dx;
};

// What the sum of a window is divided by.
struct Divisor {
  bool counts_padding = true;
  int64_t fixed = 0;  // unless it is 0

  WICK_INLINE int64_t of(const Span& rows, const Span& columns) const {
    if (fixed != 0) return fixed;
    return counts_padding ? rows.padded_count * columns.padded_count : rows.count * columns.count;
  }
};

// From x to y, or backward from dy to dx.
struct AveragePoolArgs {
  PoolProblem problem;
  Divisor divisor;
  Input in;
  Output out;
};

extern const Kernel<MaxPoolArgs> max_pool;
extern const Kernel<MaxPoolBackwardArgs> max_pool_backward;
extern const Kernel<AveragePoolArgs> average_pool;
extern const Kernel<AveragePoolArgs> average_pool_backward;

// clang-format off
WICK_SIMD_DECLARE(
  void max_pool(const Context& context, const MaxPoolArgs& args);
  void max_pool_backward(const Context& context, const MaxPoolBackwardArgs& args);
  void average_pool(const Context& context, const AveragePoolArgs& args);
  void average_pool_backward(const Context& context, const AveragePoolArgs& args);
)
// clang-format on

namespace cuda {
void max_pool(const Context& context, const MaxPoolArgs& args);
void max_pool_backward(const Context& context, const MaxPoolBackwardArgs& args);
void average_pool(const Context& context, const AveragePoolArgs& args);
void average_pool_backward(const Context& context, const AveragePoolArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
