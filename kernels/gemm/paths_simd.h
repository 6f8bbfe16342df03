// The four ways in which the SIMD variant multiplies. None takes an empty c.
#pragma once

#include "kernels/gemm/variants.h"

namespace wick::kernels::WICK_ISA {

// The last product of the batch sums over `last_k` <= k terms only.
void blocked_gemm(const Context& context, const GemmArgs& args, int64_t last_k);

// Into how many slices split_gemm should cut k. It sets the order of the sums, so it depends on the shape alone.
int64_t count_slices(const GemmArgs& args);
void split_gemm(const Context& context, const GemmArgs& args, int64_t slices);

// Whether thin_gemm can run the product, and faster.
bool is_thin(const GemmArgs& args);
void thin_gemm(const Context& context, const GemmArgs& args);

// The same for swapped_gemm.
bool suits_swapping(const GemmArgs& args);
void swapped_gemm(const Context& context, const GemmArgs& args);

}  // namespace wick::kernels::WICK_ISA
