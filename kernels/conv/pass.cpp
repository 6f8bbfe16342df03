// Turns a convolution, or one phase of its input's gradient, into a pass.
#include "kernels/conv/pass.h"

#include <numeric>
#include <utility>

namespace wick::kernels::direct {
namespace {

Sweep forward_sweep(const ConvAxis& axis) {
  return {.source_size = axis.input,
          .target_size = axis.output,
          .windows = axis.output,
          .taps = axis.taps,
          .dilation = axis.dilation,
          .starts = {-axis.padding, axis.stride}};
}

// Input `phase` meets output (phase + padding - tap dilation) / stride, where that is whole. The last such tap meets
// the first output, so the taps are taken backwards.
Sweep backward_sweep(const ConvAxis& axis, int64_t phase) {
  const auto distance = [&](int64_t tap) { return phase + axis.padding - tap * axis.dilation; };
  int64_t last = axis.taps - 1;
  while (last >= 0 && distance(last) % axis.stride != 0) --last;
  const int64_t common = std::gcd(axis.stride, axis.dilation);
  const int64_t tap_step = axis.stride / common;
  return {.source_size = axis.output,
          .target_size = axis.input,
          .windows = ceil_div(axis.input - phase, axis.stride),
          .taps = ceil_div(last + 1, tap_step),
          .dilation = axis.dilation / common,
          .starts = {distance(last) / axis.stride, 1},
          .targets = {phase, axis.stride},
          .weight_taps = {last, -tap_step}};
}

}  // namespace

Pass forward_pass(const ConvArgs& args) {
  const ConvShape& shape = args.shape;
  return {.batch = shape.batch,
          .groups = shape.groups,
          .inputs = shape.in_channels,
          .outputs = shape.out_channels,
          .rows = forward_sweep(shape.rows),
          .columns = forward_sweep(shape.columns),
          .source = args.x,
          .input_stride = shape.taps(),
          .output_stride = shape.in_channels * shape.taps()};
}

Pass backward_pass(const ConvArgs& args, int64_t row_phase, int64_t column_phase) {
  Pass pass = forward_pass(args);
  pass.rows = backward_sweep(args.shape.rows, row_phase);
  pass.columns = backward_sweep(args.shape.columns, column_phase);
  pass.source = args.y;
  std::swap(pass.inputs, pass.outputs);
  std::swap(pass.input_stride, pass.output_stride);
  return pass;
}

}  // namespace wick::kernels::direct
