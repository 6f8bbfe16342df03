// Scales each group so that its levels span its values.
#include "kernels/quantized/rounding.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "kernels/quantized/formats.h"

namespace wick::kernels {
namespace {

template <class F>
bool round_block(const float* values, uint8_t* to) {
  constexpr int kTop = (1 << F::kBits) - 1;
  constexpr float kMostFactor = F::kHasMinimum ? 63 : 127;
  float scales[F::kGroups];
  float minimums[F::kGroups] = {};
  float scale = 0;
  float minimum = 0;
  if (!std::all_of(values, values + F::kValues, [](float x) { return std::isfinite(x); })) return false;
  for (int g = 0; g < F::kGroups; ++g) {
    const auto [low, high] = std::minmax_element(values + g * F::kGroup, values + (g + 1) * F::kGroup);
    if (F::kHasMinimum) minimums[g] = std::min(*low, 0.0F);
    scales[g] =
        (F::kHasMinimum ? *high - minimums[g] : std::max(-*low, *high)) / static_cast<float>(F::level(kTop) - F::kZero);
    scale = std::max(scale, scales[g]);
    minimum = std::min(minimum, minimums[g]);
  }
  const Half half_scale(F::kHasGroupScales ? scale / kMostFactor : scale);
  const Half half_minimum(F::kHasGroupScales ? -minimum / kMostFactor : minimum);
  typename F::Block block = {half_scale.bits, half_minimum.bits};
  for (int g = 0; g < F::kGroups; ++g) {
    scale = static_cast<float>(half_scale);
    minimum = static_cast<float>(half_minimum);
    if (!std::isfinite(scale + minimum)) return false;
    const auto factor = [&](float wanted, float unit) {
      return static_cast<int8_t>(unit == 0 ? 0 : std::min(kMostFactor, std::ceil(wanted / unit)));
    };
    if (F::kHasGroupScales) {
      scale *= block.scales[g] = factor(scales[g], scale);
      minimum *= -static_cast<float>(block.minimums[g] = factor(-minimums[g], minimum));
    }
    for (int i = g * F::kGroup; i < (g + 1) * F::kGroup; ++i) {
      const float level = (scale == 0 ? 0 : (values[i] - minimum) / scale) + F::kZero;
      int code = static_cast<int>(std::clamp<float>(level + 0.5F, 0, kTop));
      if (F::kLevelBits != F::kBits) {
        for (code = 0; code < kTop && 2 * level > static_cast<float>(F::level(code) + F::level(code + 1));) ++code;
      }
      block.codes[i] = static_cast<uint8_t>(code);
    }
  }
  F::write(block, to);
  return true;
}

}  // namespace

bool round_rows(const Context& context, Quantization format, int64_t rows, int64_t columns, const float* values,
                uint8_t* blocks) {
  std::atomic<bool> fits = true;
  with_format(format, [&]<class F>(F) {
    context.parallel_ranges(rows * columns / F::kValues, kTaskElements / F::kValues, [&](int64_t begin, int64_t end) {
      for (int64_t b = begin; b < end; ++b) {
        if (!round_block<F>(values + b * F::kValues, blocks + b * F::kBytes)) fits = false;
      }
    });
  });
  return fits;
}

}  // namespace wick::kernels
