// The packed depthwise convolution: the plain one's tiles, with an epilogue.
#include "kernels/conv/depthwise_simd.h"

#include "kernels/packed/epilogue_simd.h"
#include "kernels/packed/variants.h"

namespace wick::kernels::WICK_ISA::packed {
namespace {

struct FinishingStore {
  [[gnu::flatten]] WICK_INLINE void operator()(const depthwise::Sums& sums, depthwise::Targets to) const {
    Tile<depthwise::kWindows, 1> tile;
    tile.each([&](Vec& sum, int64_t i, int64_t /*j*/) { sum = sums[i]; });
    const bool in_registers = residual == nullptr && is_quick(epilogue.activation);
    if (in_registers) activate(epilogue, tile);
    float* first = y + to.first;
    tile.each([&](Vec& sum, int64_t i, int64_t /*j*/) {
      if (i < to.windows) store_some(first + i * to.step, sum, to.lanes);
    });
    if (in_registers) return;
    finish_rows(epilogue, first, residual != nullptr ? residual + to.first : nullptr, to.step, to.windows, to.lanes);
  }

  const PackedEpilogue& epilogue;
  const float* residual;
  float* y;
};

}  // namespace

void by_channels(const Context& context, const PackedConvArgs& args) {
  depthwise::run(context, kernels::direct::forward_pass({.shape = args.shape, .x = {args.x}}),
                 {args.bias, args.weight, weight_panels(args.shape).width()},
                 FinishingStore{args.epilogue, args.residual, args.y});
}

}  // namespace wick::kernels::WICK_ISA::packed
