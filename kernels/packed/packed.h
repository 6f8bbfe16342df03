// The convolution for inference: float32, on a weight that was packed beforehand, with what follows it fused in.
#pragma once

#include <cstdint>

#include "kernels/conv/conv.h"
#include "kernels/cost.h"
#include "kernels/gemm/gemm.h"
#include "wick/epilogue.h"

namespace wick::kernels {

// The outputs that lie side by side in a packed weight. It is the same for every instruction set.
inline constexpr int64_t kPanelWidth = 16;

WICK_INLINE bool is_depthwise(const ConvShape& s) { return s.groups > 1 && s.in_channels == 1 && s.out_channels == 1; }

// A weight [groups, outputs, depth] is packed as [groups, panels, depth, kPanelWidth], with zeros after a group's last
// output. The depth runs over input channels, rows and columns of taps, in that order. A bias has a depth of 1.
// A depthwise weight is [depth, groups] instead, with zeros after the last group.
struct Panels {
  int64_t groups;
  int64_t outputs;
  int64_t depth;
  bool depthwise;

  WICK_INLINE int64_t width() const { return round_up(depthwise ? groups : outputs, kPanelWidth); }
  WICK_INLINE int64_t floats() const { return (depthwise ? 1 : groups) * width() * depth; }
  WICK_INLINE int64_t index(int64_t group, int64_t output, int64_t step) const {
    if (depthwise) return step * width() + group;
    const int64_t lane = output % kPanelWidth;
    return (group * width() + output - lane) * depth + step * kPanelWidth + lane;
  }
};

WICK_INLINE Panels weight_panels(const ConvShape& s) {
  return {s.groups, s.out_channels, s.in_channels * s.taps(), is_depthwise(s)};
}
WICK_INLINE Panels bias_panels(const ConvShape& s) { return {s.groups, s.out_channels, 1, is_depthwise(s)}; }

// Packs a float32 matrix [groups x outputs, depth].
void pack_weight(const Context& context, const Matrix& from, const Panels& panels, float* to);

// y = epilogue(conv(x, weight) + bias, residual). No size is 0. An axis's padding is that before it, and its outputs
// tell how much lies after it. A linear layer is one row of pixels under one tap.
struct PackedConvArgs {
  ConvShape shape;
  const float* x = nullptr;         // [batch, rows.input, columns.input, groups, in_channels]
  const float* weight = nullptr;    // in weight_panels()
  const float* bias = nullptr;      // in bias_panels()
  const float* residual = nullptr;  // laid out like y and apart from it, optional
  float* y = nullptr;               // [batch, rows.output, columns.output, groups, out_channels]
  PackedEpilogue epilogue;
  bool planar = false;    // whether x is [batch, groups, in_channels, rows.input, columns.input]; never if depthwise
  bool winograd = false;  // as in ConvArgs
};

// It has no variant for a GPU.
extern const Kernel<PackedConvArgs> packed_conv;

Cost cost_of(const PackedConvArgs& args);

}  // namespace wick::kernels
