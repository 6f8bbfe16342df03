// The implementations of the matrix product, and the steps that they share.
#pragma once

#include "kernels/elementwise/functors.h"
#include "kernels/gemm/gemm.h"

namespace wick::kernels {

// clang-format off
namespace avx2      { void gemm(const Context& context, const GemmArgs& args); }
namespace eigen     { void gemm(const Context& context, const GemmArgs& args); }
namespace reference { void gemm(const Context& context, const GemmArgs& args); }
// clang-format on

// For double or the SIMD Vec.
template <class T>
WICK_INLINE T activate(Activation activation, T x) {
  switch (activation) {
    case Activation::kRelu: return functors::Relu()(x);
    case Activation::kGelu: return functors::Gelu()(x);
    case Activation::kGeluTanh: return functors::GeluTanh()(x);
    case Activation::kSilu: return functors::Silu()(x);
    default: return x;
  }
}

namespace reference {

// Applies the epilogue to the sum of products of element `index` of c, and stores it.
void finish_element(const GemmArgs& args, int64_t index, double sum);

}  // namespace reference
}  // namespace wick::kernels
