// The matrix product as its definition reads, in double precision.
#include "kernels/gemm/variants.h"

namespace wick::kernels::reference {

double epilogue(const GemmArgs& args, int64_t index, double sum) {
  double value = activate(args.activation, sum);
  if (args.dropout) value = args.dropout.apply(value, index);
  return args.residual ? value + args.residual[index] : value;
}

double element(const GemmArgs& args, int64_t index) {
  const int64_t batch = index / args.n / args.m;
  const Input row = block(args.a, batch, index / args.n % args.m, 0).values;
  const Input column = block(args.b, batch, 0, index % args.n).values;
  double sum = args.bias ? args.bias[index % args.n] : 0;
  for (int64_t i = 0; i < args.k; ++i) sum += row[i * args.a.column_stride] * column[i * args.b.row_stride];
  return epilogue(args, index, sum);
}

void gemm(const Context& context, const GemmArgs& args) {
  context.parallel_ranges(args.batch * args.m * args.n, rows_per_task(args.k), [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) args.c.set(index, element(args, index));
  });
}

}  // namespace wick::kernels::reference
