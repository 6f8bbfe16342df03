// The ways in which the SIMD variant multiplies. None takes an empty c.
#pragma once

#include "kernels/gemm/variants.h"

namespace wick::kernels::WICK_ISA {

// The last product of the batch sums over `last_k` <= k terms only.
void blocked_gemm(const Context& context, const GemmArgs& args, int64_t last_k);

// Into how many slices split_gemm should cut k. It sets the order of the sums, so it depends on the shape alone.
int64_t count_slices(const GemmArgs& args);
void split_gemm(const Context& context, const GemmArgs& args, int64_t slices);

// Makes c from the sums over each slice of k, which are [slices, batch, m, n].
void finish_slices(const Context& context, const GemmArgs& args, const float* partial, int64_t slices);

// No other path takes a longer k.
inline constexpr int64_t kLongestDepth = 32768;
void long_gemm(const Context& context, const GemmArgs& args);

// For a row-major b.
void thin_gemm(const Context& context, const GemmArgs& args);

// Of which c has few. The other operand must have adjacent terms.
enum class Few : uint8_t { kRows, kColumns };
void dots_gemm(const Context& context, const GemmArgs& args, Few side);

// For one product whose b is column-major with no gaps.
void swapped_gemm(const Context& context, const GemmArgs& args);

}  // namespace wick::kernels::WICK_ISA
