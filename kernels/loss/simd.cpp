// SIMD cross entropy.
#include "kernels/loss/cross_entropy.h"
#include "kernels/reduce/rows_simd.h"

namespace wick::kernels::WICK_ISA {

void cross_entropy(const Context& context, const CrossEntropyArgs& args) {
  const CrossEntropyProblem& p = args.problem;
  context.parallel_ranges(p.rows, rows_per_task(p.classes), [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      const Input x = p.logits + r * p.classes;
      const float shift = max_row(x, p.classes);
      const float mean = p.smoothing > 0 ? sum_row(x, p.classes) / static_cast<float>(p.classes) : 0;
      finish_cross_entropy_row(args, r, shift, logf(sum_exp_row(x, p.classes, shift)), mean);
    }
  });
}

void cross_entropy_backward(const Context& context, const CrossEntropyBackwardArgs& args) {
  const CrossEntropyProblem& p = args.problem;
  const double spread = p.smoothing / static_cast<double>(p.classes);
  context.parallel_ranges(p.rows, rows_per_task(p.classes), [&](int64_t begin, int64_t end) {
    for (int64_t r = begin; r < end; ++r) {
      const Input x = p.logits + r * p.classes;
      const Output dx = args.d_logits + r * p.classes;
      const int64_t target = p.targets[r];
      if (target == p.ignore_index) {
        std::memset(dx.data, 0, p.classes * element_size(dx.dtype));
        continue;
      }
      const Vec shift(args.statistics[2 * r]);
      const Vec log_sum(args.statistics[2 * r + 1]);
      const Vec d_loss(args.d_losses[r]);
      const auto gradient = [=](Vec logits, double wanted) {
        return d_loss * (exp(logits - shift - log_sum) - Vec(wanted));
      };
      for_each_vector(p.classes, [=](int64_t i, int64_t n) { store(dx, i, gradient(load(x, i, n), spread), n); });
      store(dx, target, gradient(load(x, target, 1), 1 - p.smoothing + spread), 1);
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
