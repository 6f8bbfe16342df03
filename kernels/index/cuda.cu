// The indexing kernels on a GPU. Those that write by index sort the indices first. One thread then owns each place, so
// there are no atomics, and slices arrive in the same order as on the CPU.
#include "kernels/cuda/values.h"
#include "kernels/index/index.h"
#include "kernels/sort/sort.h"

namespace wick::kernels::cuda {
namespace {

// Queues body(args, offset in the table, offset of the first picked slice, order, end) for each element of each slice
// that is named. The slices order[0] up to but without *end name it.
template <class Body>
void for_each_place(const Context& context, const IndexArgs& args, Body body) {
  const Scratch<int64_t> scratch(context, args.count);
  cuda::argsort(context, {1, args.count, {args.indices, kInt64}, scratch.data()});
  const int64_t* order = scratch.data();
  for_each(context, args.outer * args.count * args.inner, [body, order, args] __device__(int64_t outer) {
    const int64_t inner = take(outer, args.inner);
    const int64_t first = take(outer, args.count);
    const int64_t index = args.indices[order[first]];
    if (first > 0 && args.indices[order[first - 1]] == index) return;
    int64_t end = first + 1;
    for (int64_t high = args.count; end < high;) {
      const int64_t middle = (end + high) / 2;
      if (args.indices[order[middle]] == index) {
        end = middle + 1;
      } else {
        high = middle;
      }
    }
    const RunOffsets run(args, outer);
    body(args, run.table + index * args.table_step + inner, run.picked + inner, order + first, order + end);
  });
}

template <class T>
void run_add(const Context& context, const IndexArgs& args) {
  for_each_place(
      context, args,
      [] __device__(const IndexArgs& a, int64_t place, int64_t picked, const int64_t* order, const int64_t* end) {
        using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;  // unsigned, so that overflow wraps
        Total sum = load<T>(a.out, place);
        for (; order != end; ++order) sum += load<T>(a.in, picked + *order * a.picked_step);
        store(a.out, place, static_cast<T>(sum));
      });
}

}  // namespace

void index_select(const Context& context, const IndexArgs& args) {
  for_each(context, args.outer * args.count * args.inner, [=] __device__(int64_t outer) {
    const int64_t inner = take(outer, args.inner);
    const int64_t i = take(outer, args.count);
    const RunOffsets run(args, outer);
    move_element(args.out, run.picked + i * args.picked_step + inner, args.in,
                 run.table + args.indices[i] * args.table_step + inner);
  });
}

void index_add(const Context& context, const IndexArgs& args) {
  is_floating_point(args.out.dtype) ? run_add<double>(context, args) : run_add<int64_t>(context, args);
}

void index_copy(const Context& context, const IndexArgs& args) {
  for_each_place(
      context, args,
      [] __device__(const IndexArgs& a, int64_t place, int64_t picked, const int64_t* /*order*/, const int64_t* end) {
        move_element(a.out, place, a.in, picked + end[-1] * a.picked_step);
      });
}

void guard_indices(const Context& context, const GuardArgs& args) {
  for_each(context, args.count, [=] __device__(int64_t i) {
    const int64_t index = load<int64_t>(args.indices, i);
    const bool valid = (index >= 0 && index < args.size) || (args.has_ignored && index == args.ignored);
    args.safe[i] = valid ? index : 0;
    if (valid || atomicCAS(&args.fault->claimed, 0, 1) != 0) return;
    args.fault->index = index;
    args.fault->size = args.size;
    args.fault->op = args.op;
    __threadfence_system();
    args.fault->complete = 1;
  });
}

}  // namespace wick::kernels::cuda
