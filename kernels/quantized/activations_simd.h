// Rounds activations to 8 bits, with what the integer product needs beside their codes.
#pragma once

#include "kernels/gemm/pack_simd.h"
#include "kernels/quantized/formats.h"

namespace wick::kernels::WICK_ISA {

// One step of one token, rounded to 8 bits.
struct Activations {
  uint8_t codes[kStep];  // signed
  uint32_t starts[2];    // for each group: its codes' sum, times what the levels are too high by, negated
  float scale;
  float total;  // the sum of the values, which a minimum multiplies
};

// Lane i of the result combines the lanes of vectors[i].
template <class Op>
WICK_INLINE Vec fold_each(Vec (&vectors)[kLanes], Op op) {
  transpose(vectors);
  WICK_UNROLL
  for (int half = kLanes / 2; half > 0; half /= 2) {
    WICK_UNROLL
    for (int i = 0; i < half; ++i) vectors[i] = op(vectors[i], vectors[half + i]);
  }
  return vectors[0];
}

// Rounds up to kLanes steps, whose scales so share a vector. They are `stride` apart in the result.
[[gnu::flatten]] inline void round_steps(const float* values, int64_t steps, int groups, int zero, Activations* to,
                                         int64_t stride) {
  constexpr int kVectors = kStep / kLanes;
  Vec largest[kLanes];
  for (int64_t step = 0; step < kLanes; ++step) {
    largest[step] = Vec(0);
    WICK_UNROLL
    for (int i = 0; i < kVectors; ++i) {  // NaN counts as infinite
      largest[step] =
          max(largest[step], min(abs(load(values + smaller(step, steps - 1) * kStep + i * kLanes)), Vec(kInfinity)));
    }
  }
  // As ActivationScale has them.
  const Vec most = fold_each(largest, [](Vec a, Vec b) { return max(a, b); });
  const Vec scale = fma(most, Vec(0), most / Vec(127));
  float inverses[kLanes];
  store(inverses, keep(scale >= Vec(0x1p-126F), Vec(1) / scale));

  Vec sums[2][kLanes];
  for (int64_t step = 0; step < kLanes; ++step) {
    Vec halves[2] = {Vec(0), Vec(0)};
    WICK_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      if (step >= steps) break;
      const Bits codes = to_integer(load(values + step * kStep + i * kLanes) * Vec(inverses[step]));
      store_bytes(to[step * stride].codes + i * kLanes, codes & Bits(255U));
      halves[2 * i / kVectors] += to_float(codes);
    }
    sums[0][step] = groups == 1 ? halves[0] + halves[1] : halves[0];
    sums[1][step] = halves[1];
  }
  float scales[kLanes];
  store(scales, scale);
  for (int g = 0; g < groups; ++g) {
    const Vec sum = fold_each(sums[g], [](Vec a, Vec b) { return a + b; });
    float starts[kLanes];
    float totals[kLanes];
    store(starts, as_float(to_integer(sum * Vec(-zero))));
    store(totals, sum * scale);
    for (int64_t step = 0; step < steps; ++step) {
      std::memcpy(&to[step * stride].starts[g], &starts[step], sizeof(float));
      to[step * stride].scale = scales[step];
      to[step * stride].total = totals[step];
    }
  }
}

// The same for a row of any floats. A format has so many groups in a step, and its levels are too high by `zero`.
inline void round_row(Input row, int64_t steps, int groups, int zero, Activations* to, int64_t stride) {
  for (int64_t first = 0; first < steps; first += kLanes) {
    const int64_t count = smaller(kLanes, steps - first);
    Input values = row + first * kStep;
    float widened[kLanes * kStep];
    if (row.dtype != kFloat32) {
      pack_rows({values, 0, 1}, 1, count * kStep, widened, 0);
      values = {widened};
    }
    round_steps(static_cast<const float*>(values.data), count, groups, zero, to + first * stride, stride);
  }
}

}  // namespace wick::kernels::WICK_ISA
