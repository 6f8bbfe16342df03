// One step of a vector of rows, unpacked from its panel into registers.
#pragma once

#include "kernels/quantized/bytes_simd.h"
#include "kernels/quantized/panel.h"

namespace wick::kernels::WICK_ISA {

template <class F>
struct Unpacked {
  static constexpr int kGroups = kStep / F::kGroup;

  // `block` is a panel's, `step` counts within it, and `row` is that of the first lane.
  WICK_INLINE void read(const uint8_t* block, int64_t step, int64_t row) {
    using At = PanelBlock<F>;
    const auto halves = [=](int at) { return load_float16(reinterpret_cast<const uint16_t*>(block + at) + row); };
    const auto factors = [=](int at, int64_t group) {
      return load_int8(reinterpret_cast<const int8_t*>(block + at) + group * kPanelRows + row);
    };
    WICK_UNROLL
    for (int g = 0; g < kGroups; ++g) {
      scales[g] = halves(At::kScale);
      if constexpr (F::kHasGroupScales) scales[g] *= factors(At::kScales, step * kGroups + g);
    }
    if constexpr (F::kHasMinimum) minimum = halves(At::kMinimum);
    if constexpr (F::kHasMinimum && F::kHasGroupScales) minimum *= -factors(At::kMinimums, step);

    const uint8_t* planes = block + At::kCodes + step * At::kStepBytes + 4 * row;
    WICK_UNROLL
    for (int q = 0; q < kQuads; ++q) {
      levels[q] = quad_of<F::kBits>(q, [=](int i) { return load_words(planes + i * kPlaneBytes); });
      if constexpr (F::kLevelBits != F::kBits) levels[q] = look_up(F::kLowLevels, F::kHighLevels, levels[q]);
    }
  }

  Bits levels[kQuads];
  Vec scales[kGroups];
  Vec minimum;
};

}  // namespace wick::kernels::WICK_ISA
