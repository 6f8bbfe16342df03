// The variants of the packed convolution, and the packing of its weight.
#include <algorithm>

#include "kernels/packed/variants.h"
#include "kernels/range.h"

namespace wick::kernels {
namespace {

void run_reference(const Context& context, const PackedConvArgs& args) {
  context.parallel_ranges(args.shape.y_size(), 64, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) args.y[i] = static_cast<float>(reference::packed_element(args, i));
  });
}

constexpr Variant<PackedConvArgs> kVariants[] = {
    WICK_SIMD_VARIANT(packed::direct)  //
    {Backend::kReference, run_reference},
};

}  // namespace

constinit const Kernel<PackedConvArgs> packed_conv = {"packed_conv", kVariants};

void pack_weight(const Context& context, const Matrix& from, const Panels& panels, float* to) {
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
