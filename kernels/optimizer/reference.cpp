// The optimizer kernels as plain loops in double precision.
#include <algorithm>
#include <cmath>

#include "kernels/optimizer/variants.h"

namespace wick::kernels::reference {

void adam(const Context& context, const AdamArgs& args) {
  context.parallel_ranges(args.size, kTaskElements, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double p = args.parameter[i];
      const double g = args.l2 == 0 ? args.gradient[i] : args.gradient[i] + args.l2 * p;
      const double m = args.beta1 * args.mean[i] + (1 - args.beta1) * g;
      double v = args.beta2 * args.square[i] + (1 - args.beta2) * g * g;
      args.mean.set(i, m);
      args.square.set(i, v);
      if (args.max_square) {
        v = std::max(v, args.max_square[i]);
        args.max_square.set(i, v);
      }
      args.parameter.set(i, args.decay * p - args.step_size * m / (std::sqrt(v) / args.root_correction + args.eps));
    }
  });
}

void sgd(const Context& context, const SgdArgs& args) {
  context.parallel_ranges(args.size, kTaskElements, [&](int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i) {
      const double p = args.parameter[i];
      double g = args.l2 == 0 ? args.gradient[i] : args.gradient[i] + args.l2 * p;
      if (args.velocity) {
        const double b = args.momentum * args.velocity[i] + (1 - args.dampening) * g;
        args.velocity.set(i, b);
        g = args.nesterov ? g + args.momentum * b : b;
      }
      args.parameter.set(i, p - args.lr * g);
    }
  });
}

void unscale(const Context& /*context*/, const UnscaleArgs& args) {
  for (int64_t i = 0; i < args.size; ++i) {
    args.values.set(i, args.values[i] * args.factor);
    if (args.overflow && !std::isfinite(args.values[i])) args.overflow.set(0, 1);
  }
}

void sum_of_squares(const Context& /*context*/, const SumOfSquaresArgs& args) {
  double total = args.total[0];
  for (int64_t i = 0; i < args.size; ++i) total += args.values[i] * args.values[i];
  args.total.set(0, total);
}

}  // namespace wick::kernels::reference
