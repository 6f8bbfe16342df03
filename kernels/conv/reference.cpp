// The definition of the convolution and its gradients, an element at a time and in double precision.
#include "kernels/conv/indexing.h"
#include "kernels/conv/variants.h"

namespace wick::kernels::reference {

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
