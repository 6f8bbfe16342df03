// Threaded SIMD indexing.
#include "kernels/index/index.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

// A call would cost more than a single element does.
WICK_INLINE void move_run(Output to, Input from, int64_t bytes) {
  bytes == 4 ? std::memcpy(to.data, from.data, 4) : std::memcpy(to.data, from.data, bytes);
}

}  // namespace

void index_select(const Context& context, const IndexArgs& args) {
  const int64_t bytes = args.inner * element_size(args.in.dtype);
  parallel_runs(context, args, [&](const RunOffsets& run, int64_t i) {
    move_run(args.out + (run.picked + i * args.picked_step), args.in + (run.table + args.indices[i] * args.table_step),
             bytes);
  });
}

void add_floats(Output to, Input from, int64_t count) {
  for_each_vector(count, [=](int64_t j, int64_t n) { store(to, j, load(to, j, n) + load(from, j, n), n); });
}

// Each run of the table belongs to one task, which visits its slices in order.
void index_copy(const Context& context, const IndexArgs& args) {
  const int64_t bytes = args.inner * element_size(args.in.dtype);
  const int64_t owners = smaller(context.workers(), ceil_div(args.count * args.inner, kTaskElements));
  context.parallel_ranges(args.outer * owners, rows_per_task(args.count * args.inner), [&](int64_t begin, int64_t end) {
    for (int64_t task = begin; task < end; ++task) {
      const RunOffsets run(args, task / owners);
      for (int64_t i = 0; i < args.count; ++i) {
        if (owners > 1 && args.indices[i] % owners != task % owners) continue;
        move_run(args.out + (run.table + args.indices[i] * args.table_step),
                 args.in + (run.picked + i * args.picked_step), bytes);
      }
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
