// Products with a long k and a small c, such as a weight's gradient. Cutting such a c into enough tasks would pack the
// operands many times over, so k is cut instead, and the partial products are added in a fixed order.
#include "kernels/gemm/epilogue_simd.h"
#include "kernels/gemm/pack_simd.h"
#include "kernels/gemm/paths_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

constexpr int64_t kWantedTasks = 4;
constexpr int64_t kTaskSide = 256;
constexpr int64_t kShortestSlice = 256;
constexpr int64_t kSumColumns = 256;

void add_slices(const GemmArgs& args, const float* partial, int64_t slices, int64_t row) {
  float sums[kSumColumns];
  for (int64_t column = 0; column < args.n; column += kSumColumns) {
    const int64_t columns = smaller(kSumColumns, args.n - column);
    const int64_t index = row * args.n + column;
    pack_bias(args, column, columns, sums);
    for_each_vector(columns, [&, size = args.batch * args.m * args.n](int64_t j, int64_t count) {
      Vec sum = load(sums + j);
      for (int64_t slice = 0; slice < slices; ++slice) sum += load(Input{partial}, slice * size + index + j, count);
      store(sums + j, sum);
    });
    finish_row(args, sums, index, columns);
  }
}

}  // namespace

int64_t count_slices(const GemmArgs& args) {
  if (args.batch != 1 || args.k <= larger(args.m, args.n)) return 1;
  const int64_t tasks = ceil_div(args.m, kTaskSide) * ceil_div(args.n, kTaskSide);
  const int64_t slices = smaller(ceil_div(kWantedTasks, tasks), args.k / kShortestSlice);
  return slices < 2 ? 1 : slices / 2 * 2;
}

void split_gemm(const Context& context, const GemmArgs& args, int64_t slices) {
  const Scratch<float> partial(context, slices * args.m * args.n);
  const int64_t depth = round_up(ceil_div(args.k, slices), kLanes);
  GemmArgs batch = {slices, args.m, args.n, depth, args.a, args.b, {partial.data()}};
  batch.a.batch_stride = depth * args.a.column_stride;
  batch.b.batch_stride = depth * args.b.row_stride;
  blocked_gemm(context, batch, args.k - (slices - 1) * depth);
  finish_slices(context, args, partial.data(), slices);
}

void finish_slices(const Context& context, const GemmArgs& args, const float* partial, int64_t slices) {
  context.parallel_ranges(args.batch * args.m, rows_per_task(slices * args.n), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) add_slices(args, partial, slices, row);
  });
}

}  // namespace wick::kernels::WICK_ISA
