// Chooses the SIMD path for a product, by its shape and strides alone.
#include "kernels/gemm/paths_simd.h"

namespace wick::kernels::WICK_ISA {

void gemm(const Context& context, const GemmArgs& args) {
  if (args.batch == 0 || args.m == 0 || args.n == 0) return;
  if (args.n == 1 && args.m > 1 && !args.bias && args.b_scales == nullptr) {
    // A single column would fill one lane. It lies in memory like the single row b^T a^T.
    GemmArgs row = args;
    row.m = 1;
    row.n = args.m;
    row.a = transposed(args.b);
    row.b = transposed(args.a);
    if (is_thin(row)) return thin_gemm(context, row);
  }
  constexpr int64_t kMostDotRows = 6;
  if (args.m > kMostDotRows && suits_swapping(args)) return swapped_gemm(context, args);
  if (is_thin(args)) return thin_gemm(context, args);
  const int64_t slices = count_slices(args);
  slices > 1 ? split_gemm(context, args, slices) : blocked_gemm(context, args, args.k);
}

}  // namespace wick::kernels::WICK_ISA
