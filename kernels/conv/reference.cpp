// The definition of the convolution and its gradients, an element at a time and in double precision.
#include "kernels/conv/variants.h"

namespace wick::kernels::reference {
namespace {

// Takes the last coordinate off a row-major index.
int64_t take(int64_t& index, int64_t size) {
  const int64_t last = index % size;
  index /= size;
  return last;
}

// The input that a tap of an output meets, or -1.
int64_t input_of(const ConvAxis& axis, int64_t output, int64_t tap) {
  const int64_t input = output * axis.stride + tap * axis.dilation - axis.padding;
  return input >= 0 && input < axis.input ? input : -1;
}

// The output whose tap meets an input, or -1.
int64_t output_of(const ConvAxis& axis, int64_t input, int64_t tap) {
  const int64_t distance = input + axis.padding - tap * axis.dilation;
  return distance >= 0 && distance % axis.stride == 0 && distance / axis.stride < axis.output ? distance / axis.stride
                                                                                              : -1;
}

// The indices of a group's first channel at one pixel, and of one tap between two channels.
int64_t x_index(const ConvShape& s, int64_t image, int64_t row, int64_t column, int64_t group) {
  return (((image * s.rows.input + row) * s.columns.input + column) * s.groups + group) * s.in_channels;
}

int64_t y_index(const ConvShape& s, int64_t image, int64_t row, int64_t column, int64_t group) {
  return (((image * s.rows.output + row) * s.columns.output + column) * s.groups + group) * s.out_channels;
}

int64_t weight_index(const ConvShape& s, int64_t group, int64_t out, int64_t in, int64_t tap) {
  return ((group * s.out_channels + out) * s.in_channels + in) * s.taps() + tap;
}

}  // namespace

double conv_element(const ConvArgs& args, int64_t index) {
  const ConvShape& s = args.shape;
  const int64_t out = take(index, s.out_channels);
  const int64_t group = take(index, s.groups);
  const int64_t column = take(index, s.columns.output);
  const int64_t row = take(index, s.rows.output);
  double sum = args.bias ? args.bias[group * s.out_channels + out] : 0;
  for (int64_t tap = 0; tap < s.taps(); ++tap) {
    const int64_t i = input_of(s.rows, row, tap / s.columns.taps);
    const int64_t j = input_of(s.columns, column, tap % s.columns.taps);
    for (int64_t in = 0; i >= 0 && j >= 0 && in < s.in_channels; ++in) {
      sum += args.x[x_index(s, index, i, j, group) + in] * args.weight[weight_index(s, group, out, in, tap)];
    }
  }
  return sum;
}

double conv_input_gradient_element(const ConvArgs& args, int64_t index) {
  const ConvShape& s = args.shape;
  const int64_t in = take(index, s.in_channels);
  const int64_t group = take(index, s.groups);
  const int64_t column = take(index, s.columns.input);
  const int64_t row = take(index, s.rows.input);
  double sum = args.bias ? args.bias[group * s.in_channels + in] : 0;
  for (int64_t tap = 0; tap < s.taps(); ++tap) {
    const int64_t i = output_of(s.rows, row, tap / s.columns.taps);
    const int64_t j = output_of(s.columns, column, tap % s.columns.taps);
    for (int64_t out = 0; i >= 0 && j >= 0 && out < s.out_channels; ++out) {
      sum += args.y[y_index(s, index, i, j, group) + out] * args.weight[weight_index(s, group, out, in, tap)];
    }
  }
  return sum;
}

double conv_weight_gradient_element(const ConvArgs& args, int64_t index) {
  const ConvShape& s = args.shape;
  const int64_t column_tap = take(index, s.columns.taps);
  const int64_t row_tap = take(index, s.rows.taps);
  const int64_t in = take(index, s.in_channels);
  const int64_t out = take(index, s.out_channels);
  double sum = 0;
  for (int64_t image = 0; image < s.batch; ++image) {
    for (int64_t row = 0; row < s.rows.output; ++row) {
      const int64_t i = input_of(s.rows, row, row_tap);
      for (int64_t column = 0; i >= 0 && column < s.columns.output; ++column) {
        const int64_t j = input_of(s.columns, column, column_tap);
        if (j < 0) continue;
        sum += args.x[x_index(s, image, i, j, index) + in] * args.y[y_index(s, image, row, column, index) + out];
      }
    }
  }
  return sum;
}

}  // namespace wick::kernels::reference
