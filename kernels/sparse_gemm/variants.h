// The implementations of the products that skip zeros.
#pragma once

#include "kernels/gemm/variants.h"
#include "kernels/sparse_gemm/sparse_gemm.h"

namespace wick::kernels {

WICK_SIMD_DECLARE(void sparse_gemm(const Context& context, const GemmArgs& args);
                  void sampled_gemm(const Context& context, const SampledGemmArgs& args);)

// The whole product, and then a pass that keeps what the pattern asks for.
void sample_dense_product(const Context& context, const SampledGemmArgs& args);

namespace reference {
// Element `index` of c, before it is rounded.
double sampled_element(const SampledGemmArgs& args, int64_t index);
}  // namespace reference

}  // namespace wick::kernels
