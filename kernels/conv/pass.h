// A pass slides windows over one image and writes a pixel of another for each. A convolution is one pass.
#pragma once

#include <cstdint>

#include "kernels/conv/conv.h"

namespace wick::kernels::direct {

// The numbers first, first + step, first + 2 step and so on.
struct Steps {
  int64_t first = 0;
  int64_t step = 1;

  WICK_INLINE int64_t operator[](int64_t i) const { return first + i * step; }
};

// One spatial dimension of a pass. Tap t of window i reads the source at starts[i] + t dilation.
struct Sweep {
  int64_t source_size = 0;
  int64_t target_size = 0;
  int64_t windows = 0;
  int64_t taps = 0;
  int64_t dilation = 1;
  Steps starts;
  Steps targets;      // where each window's sum goes
  Steps weight_taps;  // which of the weight's taps each tap is
};

struct Pass {
  int64_t batch = 0;
  int64_t groups = 0;
  int64_t inputs = 0;   // channels that each output sums over
  int64_t outputs = 0;  // channels of each group in the target
  Sweep rows;
  Sweep columns;
  Input source;
  int64_t input_stride = 0;  // in the weight
  int64_t output_stride = 0;

  WICK_INLINE int64_t taps() const { return rows.taps * columns.taps; }
  WICK_INLINE bool is_depthwise() const { return inputs == 1 && outputs == 1; }
  WICK_INLINE int64_t source_channels() const { return groups * inputs; }
  WICK_INLINE int64_t target_channels() const { return groups * outputs; }
};

// From x to y.
Pass forward_pass(const ConvArgs& args);

// From y to those pixels of x whose row and column leave these remainders when divided by the strides. They all meet
// the same taps, so no product is spent on the gaps that a stride leaves. There may be no taps at all.
Pass backward_pass(const ConvArgs& args, int64_t row_phase, int64_t column_phase);

}  // namespace wick::kernels::direct
