// The implementations of the quantized kernels.
#pragma once

#include "kernels/quantized/panel.h"
#include "kernels/quantized/quantized.h"

namespace wick::kernels {

// quantized_gemm_dot needs an instruction for the dot product of four bytes: VNNI on x86, and dotprod on ARM.
WICK_SIMD_DECLARE(void quantized_gemm(const Context& context, const QuantizedGemmArgs& args);
                  void quantized_gemm_dot(const Context& context, const QuantizedGemmArgs& args);
                  void dequantize(const Context& context, const DequantizeArgs& args);)

namespace cuda {
void quantized_gemm(const Context& context, const QuantizedGemmArgs& args);
void quantized_gemm_panels(const Context& context, const QuantizedGemmArgs& args);
void quantized_gemm_widened(const Context& context, const QuantizedGemmArgs& args);
void dequantize(const Context& context, const DequantizeArgs& args);
}  // namespace cuda

namespace reference {
void quantized_gemm(const Context& context, const QuantizedGemmArgs& args);
void dequantize(const Context& context, const DequantizeArgs& args);
// Element `index` of c, before it is rounded.
double quantized_element(const QuantizedGemmArgs& args, int64_t index);
}  // namespace reference

// How 32 activations are rounded, from their largest magnitude: a code is nearbyint(value * inverse).
struct ActivationScale {
  // The difference is 0, or NaN for a magnitude that is not finite.
  WICK_INLINE explicit ActivationScale(float largest)
      : scale(largest / 127 + (largest - largest)),  // NOLINT(misc-redundant-expression)
        inverse(scale >= 0x1p-126F ? 1 / scale : 0) {}

  float scale;
  float inverse;
};

// An outlier sets the scale of its step, and leaves the other values next to no bits. A step counts as having one if so
// many of its values * inverse are between 0 and 1 in size. Zeros lose nothing, so a sparse input does not count.
// Fewer would slow the models whose activations merely have long tails, and more would miss a part of GPT-2's loss.
inline constexpr int kSwampedValues = 20;
// Such a step has a second term, its remainder. The codes are nearbyint((value * inverse - code) * kRemainderLevels),
// which reach 127, and the scale is the step's over kRemainderLevels.
inline constexpr float kRemainderLevels = 254;

}  // namespace wick::kernels
