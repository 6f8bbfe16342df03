// Rounds activations to 8 bits, with what the integer product needs beside their codes.
#pragma once

#include "kernels/gemm/pack_simd.h"
#include "kernels/quantized/variants.h"

namespace wick::kernels::WICK_ISA {

// One step of one token, rounded to 8 bits.
struct Activations {
  uint8_t codes[kStep];  // signed
  uint32_t starts[2];    // for each group: its codes' sum, times what the levels are too high by, negated
  float scale;
  float total;  // the sum of the values, which a minimum multiplies
};

// What rounding has lost of a step with an outlier. A list of them ends at a negative step.
struct Remainder {
  Activations rounded;
  int32_t step;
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

// Rounds up to kLanes steps, whose scales so share a vector. They are `stride` apart in the result. Returns a bit for
// each that has an outlier.
[[gnu::flatten]] inline uint32_t round_steps(const float* values, int64_t steps, int groups, int zero, Activations* to,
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

  // A swamped value adds this to the sum of the codes, which is under half of it in size. One fold then gives both.
  constexpr float kMark = 8192;
  Vec sums[2][kLanes];
  for (int64_t step = 0; step < kLanes; ++step) {
    Vec halves[2] = {Vec(0), Vec(0)};
    WICK_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      if (step >= steps) break;
      const Vec scaled = load(values + step * kStep + i * kLanes) * Vec(inverses[step]);
      const Bits codes = to_integer(scaled);
      store_bytes(to[step * stride].codes + i * kLanes, codes & Bits(255U));
      halves[2 * i / kVectors] += to_float(codes) + keep(abs(scaled) < Vec(1), keep(scaled != Vec(0), Vec(kMark)));
    }
    sums[0][step] = groups == 1 ? halves[0] + halves[1] : halves[0];
    sums[1][step] = halves[1];
  }
  float scales[kLanes];
  store(scales, scale);
  Vec counts(0);
  for (int g = 0; g < groups; ++g) {
    const Vec both = fold_each(sums[g], [](Vec a, Vec b) { return a + b; });
    const Vec count = nearbyint(both * Vec(1 / kMark));
    const Vec sum = fma(count, Vec(-kMark), both);
    counts += count;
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
  if (first_set(counts >= Vec(kSwampedValues)) >= steps) return 0;
  float each[kLanes];
  store(each, counts);
  uint32_t outliers = 0;
  for (int64_t step = 0; step < steps; ++step) outliers |= each[step] >= kSwampedValues ? 1U << step : 0;
  return outliers;
}

// The remainder of a step that has been rounded with this scale.
inline Activations round_remainder(const float* values, float scale, int groups, int zero) {
  constexpr int kVectors = kStep / kLanes;
  Activations rounded = {.scale = scale / kRemainderLevels};
  float halves[2] = {};
  for (int i = 0; i < kVectors; ++i) {
    const Vec scaled = load(values + i * kLanes) * Vec(1 / scale);
    const Bits codes = to_integer((scaled - nearbyint(scaled)) * Vec(kRemainderLevels));
    store_bytes(rounded.codes + i * kLanes, codes & Bits(255U));
    halves[groups * i / kVectors] += sum_lanes(to_float(codes));
  }
  for (int g = 0; g < groups; ++g) rounded.starts[g] = static_cast<int>(halves[g]) * -zero;
  rounded.total = (halves[0] + halves[1]) * rounded.scale;
  return rounded;
}

// Rounds a row of any floats. A format has so many groups in a step, and its levels are too high by `zero`. The list of
// remainders needs room for steps + 1.
inline void round_row(Input row, int64_t steps, int groups, int zero, Activations* to, int64_t stride,
                      Remainder* remainders) {
  for (int64_t first = 0; first < steps; first += kLanes) {
    const int64_t count = smaller(kLanes, steps - first);
    Input values = row + first * kStep;
    float widened[kLanes * kStep];
    if (row.dtype != kFloat32) {
      pack_rows({values, 0, 1}, 1, count * kStep, widened, 0);
      values = {widened};
    }
    const auto* floats = static_cast<const float*>(values.data);
    uint32_t outliers = round_steps(floats, count, groups, zero, to + first * stride, stride);
    for (; outliers != 0; outliers &= outliers - 1) {
      const int64_t i = __builtin_ctz(outliers);
      *remainders++ = {round_remainder(floats + i * kStep, to[(first + i) * stride].scale, groups, zero),
                       static_cast<int32_t>(first + i)};
    }
  }
  remainders->step = -1;
}

}  // namespace wick::kernels::WICK_ISA
