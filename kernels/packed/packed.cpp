// The variants of the packed convolution, and the packing of its weight.
#include <algorithm>

#include "kernels/packed/variants.h"
#include "kernels/range.h"

namespace wick::kernels {
namespace {

// Whether Winograd's algorithm is allowed, applies, and saves more products than its transforms cost.
[[maybe_unused]] bool suits_winograd(const PackedConvArgs& args) {
  const ConvShape& s = args.shape;
  const auto applies = [](const ConvAxis& axis) { return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1; };
  if (!args.winograd || args.planar || s.groups != 1 || !applies(s.rows) || !applies(s.columns)) return false;
  // Costs in multiply-adds, of transforming a tile and a filter.
  constexpr double kTileCost = 300;
  constexpr double kFilterCost = 150;
  const auto inputs = static_cast<double>(s.in_channels);
  const auto outputs = static_cast<double>(weight_panels(s).width());
  const auto tiles = static_cast<double>(s.batch * ceil_div(s.rows.output, 4) * ceil_div(s.columns.output, 4));
  const auto pixels = static_cast<double>(s.batch * s.rows.output * s.columns.output);
  const double transforms = kTileCost * tiles * (static_cast<double>(round_up(s.in_channels, 16)) + outputs);
  return (40 * tiles + kFilterCost) * inputs * outputs + transforms < 9 * pixels * inputs * outputs;
}

void run_reference(const Context& context, const PackedConvArgs& args) {
  context.parallel_ranges(args.shape.y_size(), 64, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) args.y[i] = static_cast<float>(reference::packed_element(args, i));
  });
}

constexpr Variant<PackedConvArgs> kVariants[] = {
    WICK_SIMD_VARIANT(packed::by_winograd, suits_winograd, "winograd")  //
    WICK_SIMD_VARIANT(packed::direct)                                   //
    {Backend::kReference, run_reference},
};

}  // namespace

constinit const Kernel<PackedConvArgs> packed_conv = {"packed_conv", kVariants};

Cost cost_of(const PackedConvArgs& args) {
  const ConvShape& s = args.shape;
  const int64_t floats = s.x_size() + s.weight_size() + (args.residual != nullptr ? 2 : 1) * s.y_size();
  return {2 * static_cast<double>(s.y_size()) * static_cast<double>(s.in_channels * s.taps()),
          static_cast<double>(floats * sizeof(float))};
}

void pack_weight(const Context& context, const Matrix& from, const Panels& panels, float* to) {
  if (panels.depthwise) {
    const auto* source = static_cast<const float*>(from.values.data);
    std::fill_n(to, panels.floats(), 0.0F);
    for (int64_t p = 0; p < panels.depth; ++p) {
      for (int64_t g = 0; g < panels.groups; ++g) {
        to[panels.index(g, 0, p)] = source[g * from.row_stride + p * from.column_stride];
      }
    }
    return;
  }
  constexpr int64_t kSteps = 256;
  const int64_t count = panels.width() / kPanelWidth;
  const int64_t blocks = ceil_div(panels.depth, kSteps);
  context.parallel_for(panels.groups * count * blocks, [&](int64_t task, int /*worker*/) {
    const Range steps = part(take(task, blocks), kSteps, panels.depth);
    const Range outputs = part(take(task, count), kPanelWidth, panels.outputs);
    const float* source = static_cast<const float*>(from.values.data) +
                          (task * panels.outputs + outputs.begin) * from.row_stride + steps.begin * from.column_stride;
    float* target = to + panels.index(task, outputs.begin, steps.begin);
    if (outputs.size < kPanelWidth) std::fill_n(target, steps.size * kPanelWidth, 0.0F);
    for (int64_t p = 0; p < steps.size; ++p) {
      for (int64_t j = 0; j < outputs.size; ++j) {
        target[p * kPanelWidth + j] = source[j * from.row_stride + p * from.column_stride];
      }
    }
  });
}

}  // namespace wick::kernels
