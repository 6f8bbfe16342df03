// The matrix product as its definition reads, in double precision.
#include "kernels/gemm/variants.h"

namespace wick::kernels::reference {

void finish_element(const GemmArgs& args, int64_t index, double sum) {
  double value = activate(args.activation, args.bias ? sum + args.bias[index % args.n] : sum);
  if (args.dropout) value = args.dropout.apply(value, index);
  args.c.set(index, args.residual ? value + args.residual[index] : value);
}

void gemm(const Context& context, const GemmArgs& args) {
  context.parallel_ranges(args.batch * args.m * args.n, rows_per_task(args.k), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t batch = index / args.n / args.m;
      const int64_t a = batch * args.a.batch_stride + index / args.n % args.m * args.a.row_stride;
      const int64_t b = batch * args.b.batch_stride + index % args.n * args.b.column_stride;
      double sum = 0;
      for (int64_t i = 0; i < args.k; ++i) {
        sum += args.a.values[a + i * args.a.column_stride] * args.b.values[b + i * args.b.row_stride];
      }
      finish_element(args, index, sum);
    }
  });
}

}  // namespace wick::kernels::reference
