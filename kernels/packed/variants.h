// The implementations of the packed convolution, and the formulas that they share.
#pragma once

#include "kernels/elementwise/functors.h"
#include "kernels/packed/packed.h"

namespace wick::kernels {

WICK_SIMD_DECLARE(namespace packed {
  void direct(const Context& context, const PackedConvArgs& args);
  // What direct() does if is_depthwise().
  void by_channels(const Context& context, const PackedConvArgs& args);
  // For one group of 3 x 3 taps with no stride or dilation, and an x that is not planar.
  void by_winograd(const Context& context, const PackedConvArgs& args);
})

// For double or the SIMD Vec. A NaN stays one.
template <class T>
WICK_INLINE T clipped(T x, T low, T high) {
  using functors::select;
  x = select(x < low, low, x);
  return select(x > high, high, x);
}

// Calls body(function) with the epilogue's activation, so that a loop in the body is compiled once for each.
template <class T, class Body>
WICK_INLINE void with_activation(const PackedEpilogue& e, Body body) {
  using functors::select;
  const T alpha(e.alpha);
  const T beta(e.beta);
  const auto ramp = [=](T x) { return clipped(x * alpha + beta, T(0), T(1)); };
  switch (e.activation) {
    case Pointwise::kNone: return body(functors::Identity());
    case Pointwise::kRelu: return body(functors::Relu());
    case Pointwise::kClip: return body([=](T x) { return clipped(x, alpha, beta); });
    case Pointwise::kLeakyRelu: return body([=](T x) { return select(x < T(0), x * alpha, x); });
    case Pointwise::kHardSigmoid: return body(ramp);
    case Pointwise::kHardSwish: return body([=](T x) { return x * ramp(x); });
    case Pointwise::kSigmoid: return body(functors::Sigmoid());
    case Pointwise::kSilu: return body(functors::Silu());
    case Pointwise::kTanh: return body(functors::Tanh());
    case Pointwise::kGelu: return body(functors::Gelu());
    case Pointwise::kGeluTanh: return body(functors::GeluTanh());
  }
}

namespace reference {
// Element `index` of y, before it is rounded.
double packed_element(const PackedConvArgs& args, int64_t index);
}  // namespace reference

}  // namespace wick::kernels
