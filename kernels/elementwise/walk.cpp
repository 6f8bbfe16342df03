// Cuts strided arrays into runs.
#include "kernels/elementwise/walk.h"

namespace wick::kernels {
namespace {

// A last dimension this short, such as an image's colours, would spend more on starting runs than on their elements.
constexpr int64_t kShortRun = 4;

// The run of `count` elements along a dimension that starts at `index`.
Run locate(const MapArgs& args, const int64_t* index, int along, int64_t count) {
  const auto offset = [&](const int64_t* strides) {
    int64_t total = 0;
    for (int d = 0; d < args.rank; ++d) total += index[d] * strides[d];
    return total;
  };
  Run run{.count = count, .out = args.out + offset(args.out_strides), .out_step = args.out_strides[along]};
  for (int k = 0; k < args.operand_count; ++k) {
    const MapOperand& operand = args.operands[k];
    if (!operand.values) continue;
    run.in[k] = operand.values + offset(operand.strides);
    run.in_step[k] = operand.strides[along];
  }
  return run;
}

}  // namespace

void for_each_run(const Context& context, const MapArgs& args, RunFunction function) {
  const int last = args.rank - 1;
  const bool is_short = last > 0 && args.sizes[last] <= kShortRun && args.sizes[last - 1] > 4 * args.sizes[last];
  const int along = is_short ? last - 1 : last;
  const int64_t length = args.sizes[along];

  // The runs are counted like an odometer, whose wheel for that dimension has a place for each piece of it.
  int64_t places[kMaxRank];
  int64_t runs = 1;
  for (int d = 0; d <= last; ++d) runs *= places[d] = d == along ? ceil_div(length, kMaxRun) : args.sizes[d];

  context.parallel_ranges(runs, rows_per_task(smaller(length, kMaxRun)), [&](int64_t begin, int64_t end) {
    int64_t index[kMaxRank] = {};
    int64_t rest = begin;
    for (int d = last; rest > 0; --d) index[d] = take(rest, places[d]);
    index[along] *= kMaxRun;
    for (int64_t i = begin; i < end; ++i) {
      function(args, locate(args, index, along, smaller(kMaxRun, length - index[along])));
      for (int d = last; d >= 0 && (index[d] += d == along ? kMaxRun : 1) >= args.sizes[d]; --d) index[d] = 0;
    }
  });
}

}  // namespace wick::kernels
