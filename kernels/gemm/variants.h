// The implementations of the matrix product, and the steps that they share.
#pragma once

#include "kernels/elementwise/functors.h"
#include "kernels/gemm/gemm.h"

namespace wick::kernels {

// clang-format off
WICK_SIMD_DECLARE(void gemm(const Context& context, const GemmArgs& args);)
namespace eigen     { void gemm(const Context& context, const GemmArgs& args); }
namespace reference { void gemm(const Context& context, const GemmArgs& args); }
// clang-format on

namespace cuda {
void gemm(const Context& context, const GemmArgs& args);
void gemm_shared(const Context& context, const GemmArgs& args);
void gemm_registers(const Context& context, const GemmArgs& args);
void gemm_mma(const Context& context, const GemmArgs& args);
void gemm_wgmma(const Context& context, const GemmArgs& args);
void gemm_thin(const Context& context, const GemmArgs& args);
bool gemm_is_thin(const GemmArgs& args);
bool gemm_suits_wgmma(const GemmArgs& args);
bool gemm_suits_mma(const GemmArgs& args);
void gemm_cublas(const Context& context, const GemmArgs& args);
bool gemm_suits_cublas(const GemmArgs& args);
// Makes c from the sums of products, which are laid out like it and may be it.
void gemm_epilogue(const Context& context, const GemmArgs& args, Input sums);
}  // namespace cuda

// Whether float32 holds every operand.
bool gemm_in_float32(const GemmArgs& args);

// The part of one matrix of a batch that starts at (row, column).
WICK_INLINE Matrix block(const Matrix& whole, int64_t batch, int64_t row, int64_t column) {
  return {whole.values + (batch * whole.batch_stride + row * whole.row_stride + column * whole.column_stride),
          whole.row_stride, whole.column_stride};
}

WICK_INLINE Matrix transposed(const Matrix& matrix) {
  return {matrix.values, matrix.column_stride, matrix.row_stride, matrix.batch_stride};
}

// For float, double or the SIMD Vec.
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

// Element `index` of c, before it is rounded.
double element(const GemmArgs& args, int64_t index);

// The same, from its sum of products and bias.
double epilogue(const GemmArgs& args, int64_t index, double sum);

}  // namespace reference
}  // namespace wick::kernels
