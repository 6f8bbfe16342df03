// Cuts strided arrays into runs.
#include "kernels/elementwise/walk.h"

namespace wick::kernels {
namespace {

// The run of `count` elements that starts at `column` of `row`, where rows count through all but the last dimension.
Run locate(const MapArgs& args, int64_t row, int64_t column, int64_t count) {
  const int last = args.rank - 1;
  int64_t index[kMaxRank] = {};
  index[last] = column;
  for (int d = last - 1; d >= 0; --d) {
    index[d] = row % args.sizes[d];
    row /= args.sizes[d];
  }
  const auto offset = [&](const int64_t* strides) {
    int64_t total = 0;
    for (int d = 0; d <= last; ++d) total += index[d] * strides[d];
    return total;
  };

  Run run{.count = count, .out = args.out + offset(args.out_strides), .out_step = args.out_strides[last]};
  for (int k = 0; k < args.operand_count; ++k) {
    const MapOperand& operand = args.operands[k];
    if (!operand.values) continue;
    run.in[k] = operand.values + offset(operand.strides);
    run.in_step[k] = operand.strides[last];
  }
  return run;
}

}  // namespace

void for_each_run(const Context& context, const MapArgs& args, RunFunction function) {
  const int64_t columns = args.sizes[args.rank - 1];
  int64_t rows = 1;
  for (int d = 0; d < args.rank - 1; ++d) rows *= args.sizes[d];
  const int64_t runs_per_row = ceil_div(columns, kMaxRun);

  context.parallel_ranges(
      rows * runs_per_row, rows_per_task(smaller(columns, kMaxRun)), [&](int64_t begin, int64_t end) {
        for (int64_t i = begin; i < end; ++i) {
          const int64_t column = i % runs_per_row * kMaxRun;
          function(args, locate(args, i / runs_per_row, column, smaller(kMaxRun, columns - column)));
        }
      });
}

}  // namespace wick::kernels
