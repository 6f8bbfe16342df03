// SIMD softmax. The exponentials wait in float32 scratch, so each is computed once and rounded once.
#include "kernels/reduce/rows_simd.h"
#include "kernels/softmax/softmax.h"

namespace wick::kernels::WICK_ISA {
namespace {

void log_softmax_row(Input x, Output y, int64_t size) {
  const float shift = max_row(x, size);
  const Vec log_sum(logf(sum_exp_row(x, size, shift)));
  for_each_vector(size, [=](int64_t i, int64_t n) { store(y, i, load(x, i, n) - Vec(shift) - log_sum, n); });
}

void softmax_row(Input x, Output y, int64_t size, float* exponentials) {
  const Vec shift(max_row(x, size));
  for_each_vector(size, [=](int64_t i, int64_t n) { store(exponentials + i, exp(load(x, i, n) - shift)); });
  const Vec factor(1 / sum_row({exponentials}, size));
  for_each_vector(size, [=](int64_t i, int64_t n) { store(y, i, load(exponentials + i) * factor, n); });
}

}  // namespace

void softmax(const Context& context, const SoftmaxArgs& args) {
  const int64_t padded = args.log ? 0 : round_up(args.size, 16);
  const int64_t grain = rows_per_task(args.size);
  const int64_t tasks = ceil_div(args.rows, grain);
  const Scratch<float> memory(context, smaller(tasks, context.workers()) * padded);
  context.parallel_for(tasks, [&](int64_t task, int worker) {
    float* exponentials = memory.data() + (tasks < context.workers() ? task : worker) * padded;
    for (int64_t r = task * grain; r < smaller(args.rows, (task + 1) * grain); ++r) {
      const Input x = args.in + r * args.size;
      const Output y = args.out + r * args.size;
      args.log ? log_softmax_row(x, y, args.size) : softmax_row(x, y, args.size, exponentials);
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
