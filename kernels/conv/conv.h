// The two-dimensional convolution and its two gradients, on channels-last images.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// One spatial dimension. Tap t of output o meets input o stride + t dilation - padding, or zero if there is none.
struct ConvAxis {
  int64_t input = 1;
  int64_t output = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t padding = 0;
  int64_t dilation = 1;
};

struct ConvShape {
  int64_t batch = 1;
  int64_t groups = 1;
  int64_t in_channels = 1;   // of each group
  int64_t out_channels = 1;  // of each group
  ConvAxis rows;
  ConvAxis columns;

  WICK_INLINE int64_t taps() const { return rows.taps * columns.taps; }
  int64_t x_size() const { return batch * rows.input * columns.input * groups * in_channels; }
  int64_t y_size() const { return batch * rows.output * columns.output * groups * out_channels; }
  int64_t weight_size() const { return groups * out_channels * in_channels * taps(); }
};

// A convolution ties three contiguous arrays together. Each kernel reads two of them, and its result is laid out like
// the third. Sums are in float32 or better and rounded once. Dtypes may differ, and the batch and channels may be 0.
struct ConvArgs {
  ConvShape shape;
  Input x;       // [batch, rows.input, columns.input, groups, in_channels]
  Input weight;  // [groups, out_channels, in_channels, rows.taps, columns.taps]
  Input y;       // [batch, rows.output, columns.output, groups, out_channels]
  Input bias;    // optional, for a result that is an image: a value for each of its channels
  Output result;
  bool winograd = false;  // whether a result's rounding error may depend on values around its window
};

// y from x and the weight.
extern const Kernel<ConvArgs> conv;
// The gradient of x from that of y and the weight, which is the transposed convolution.
extern const Kernel<ConvArgs> conv_input_gradient;
// The gradient of the weight from x and the gradient of y.
extern const Kernel<ConvArgs> conv_weight_gradient;

}  // namespace wick::kernels
