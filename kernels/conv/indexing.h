// Where a convolution's taps and pixels lie.
#pragma once

#include "kernels/conv/conv.h"

namespace wick::kernels {

// The input that a tap of an output meets, or -1.
WICK_INLINE int64_t input_of(const ConvAxis& axis, int64_t output, int64_t tap) {
  const int64_t input = output * axis.stride + tap * axis.dilation - axis.padding;
  return input >= 0 && input < axis.input ? input : -1;
}

// The output whose tap meets an input, or -1.
WICK_INLINE int64_t output_of(const ConvAxis& axis, int64_t input, int64_t tap) {
  const int64_t distance = input + axis.padding - tap * axis.dilation;
  const int64_t output = distance / axis.stride;
  return distance >= 0 && output * axis.stride == distance && output < axis.output ? output : -1;
}

// The indices of a group's first channel at one pixel, and of one tap between two channels.
WICK_INLINE int64_t x_index(const ConvShape& s, int64_t image, int64_t row, int64_t column, int64_t group) {
  return (((image * s.rows.input + row) * s.columns.input + column) * s.groups + group) * s.in_channels;
}

WICK_INLINE int64_t y_index(const ConvShape& s, int64_t image, int64_t row, int64_t column, int64_t group) {
  return (((image * s.rows.output + row) * s.columns.output + column) * s.groups + group) * s.out_channels;
}

WICK_INLINE int64_t weight_index(const ConvShape& s, int64_t group, int64_t out, int64_t in, int64_t tap) {
  return ((group * s.out_channels + out) * s.in_channels + in) * s.taps() + tap;
}

}  // namespace wick::kernels
