// Chooses the SIMD path for a product, by its shape and strides alone.
#include "kernels/gemm/paths_simd.h"
#include "kernels/invariance.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kMostThinRows = 4;

// Whether dot products are the fastest for so few lines.
bool suits_dots(int64_t lines, int64_t k) { return lines <= 12 && k >= 8 * lines; }

bool suits_swapping(const GemmArgs& args) {
  if (args.batch != 1 || args.b.column_stride != args.k || args.k < 4 * kLanes) return false;
  if (args.m <= 4 * kLanes) return true;
  // It transposes a and c in place of b, and works on whole vectors of rows.
  const bool fills_vectors = 8 * round_up(args.m, kLanes) <= 9 * args.m;
  return fills_vectors && args.m <= 256 && 2 * args.m <= smaller(args.n, args.k) && args.k <= 2048;
}

}  // namespace

void gemm(const Context& context, const GemmArgs& args) {
  if (args.batch == 0 || args.m == 0 || args.n == 0) return;
  if (args.k > kLongestDepth) return long_gemm(context, args);
  // The path of a single row, so that each gets those bits.
  if (args.batch == 1 && args.m <= kInvariantRows && args.b.row_stride == 1 && suits_dots(1, args.k))
    return dots_gemm(context, args, Few::kRows);
  if (args.n < args.m) {
    if (args.a.column_stride == 1 && suits_dots(args.n, args.k)) return dots_gemm(context, args, Few::kColumns);
    if (args.a.row_stride == 1 && args.n == 1 && !args.bias) {
      // A single column would fill one lane. It lies in memory like the single row b^T a^T.
      GemmArgs row = args;
      row.m = 1;
      row.n = args.m;
      row.a = transposed(args.b);
      row.b = transposed(args.a);
      return thin_gemm(context, row);
    }
  }
  if (args.b.row_stride == 1) {
    if (suits_dots(args.m, args.k)) return dots_gemm(context, args, Few::kRows);
    if (suits_swapping(args)) return swapped_gemm(context, args);
  } else if (args.b.column_stride == 1 && args.m <= kMostThinRows) {
    return thin_gemm(context, args);
  }
  const int64_t slices = count_slices(args);
  slices > 1 ? split_gemm(context, args, slices) : blocked_gemm(context, args, args.k);
}

}  // namespace wick::kernels::WICK_ISA
