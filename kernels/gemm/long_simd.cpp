// Products whose k is so long that even the sums of its blocks would drift. Each slice of k is a product of its own,
// and their results are added as a tree.
#include "kernels/gemm/paths_simd.h"
#include "kernels/reduce/reduce.h"

namespace wick::kernels::WICK_ISA {

void long_gemm(const Context& context, const GemmArgs& args) {
  const int64_t slices = ceil_div(args.k, kLongestDepth);
  const int64_t depth = round_up(ceil_div(args.k, slices), 32);
  const int64_t size = args.batch * args.m * args.n;
  const Scratch<float> partial(context, (slices + 1) * size);
  for (int64_t slice = 0; slice < slices; ++slice) {
    const int64_t first = slice * depth;
    GemmArgs part = {args.batch, args.m, args.n, smaller(depth, args.k - first), args.a, args.b};
    part.a.values = args.a.values + first * args.a.column_stride;
    part.b.values = args.b.values + first * args.b.row_stride;
    part.c = {&partial[slice * size]};
    gemm(context, part);
  }
  float* total = &partial[slices * size];
  reduce_sum(context, {.size = slices, .inner = size, .in = {partial.data()}, .out = {total}});
  finish_slices(context, args, total, 1);
}

}  // namespace wick::kernels::WICK_ISA
