// The two ways in which the SIMD variant multiplies. Neither takes an empty c.
#pragma once

#include "kernels/gemm/variants.h"

namespace wick::kernels::WICK_ISA {

void blocked_gemm(const Context& context, const GemmArgs& args);

// Whether thin_gemm can run the product, and faster.
bool is_thin(const GemmArgs& args);
void thin_gemm(const Context& context, const GemmArgs& args);

}  // namespace wick::kernels::WICK_ISA
