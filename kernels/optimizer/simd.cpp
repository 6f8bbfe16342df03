// The optimizer kernels over Vec. They are bound by memory, so each touches its operands once.
#include "kernels/optimizer/variants.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

// Adds up part(begin, end) over fixed ranges, in their order, whichever threads computed them.
template <class Part>
double sum_ranges(const Context& context, int64_t size, const Part& part) {
  const int64_t ranges = ceil_div(size, kTaskElements);
  if (ranges <= 1) return part(0, size);
  const Scratch<double> parts(context, ranges);
  context.parallel_ranges(size, kTaskElements,
                          [&](int64_t begin, int64_t end) { parts[begin / kTaskElements] = part(begin, end); });
  double total = 0;
  for (int64_t i = 0; i < ranges; ++i) total += parts[i];
  return total;
}

}  // namespace

void adam(const Context& context, const AdamArgs& args) {
  context.parallel_ranges(args.size, kTaskElements, [&args](int64_t begin, int64_t end) {
    const AdamArgs a = args;
    const Vec rest1(1 - a.beta1);
    const Vec beta2(a.beta2);
    const Vec rest2(1 - a.beta2);
    const Vec l2(a.l2);
    const Vec decay(a.decay);
    // Multiplying the fraction through by root_correction saves a division.
    const Vec step(-a.step_size * a.root_correction);
    const Vec eps(a.eps * a.root_correction);
    for_each_vector(end - begin, [=](int64_t offset, int64_t count) {
      const int64_t i = begin + offset;
      const Vec p = load(a.parameter, i, count);
      Vec g = load(a.gradient, i, count);
      if (a.l2 != 0) g = fma(l2, p, g);
      Vec m = load(a.mean, i, count);
      m = fma(rest1, g - m, m);
      Vec v = fma(rest2 * g, g, beta2 * load(a.square, i, count));
      store(a.mean, i, m, count);
      store(a.square, i, v, count);
      if (a.max_square) {
        v = max(load(a.max_square, i, count), v);
        store(a.max_square, i, v, count);
      }
      store(a.parameter, i, fma(step, m / (sqrt(v) + eps), decay * p), count);
    });
  });
}

void sgd(const Context& context, const SgdArgs& args) {
  context.parallel_ranges(args.size, kTaskElements, [&args](int64_t begin, int64_t end) {
    const SgdArgs a = args;
    const Vec step(-a.lr);
    const Vec momentum(a.momentum);
    const Vec undamped(1 - a.dampening);
    const Vec l2(a.l2);
    for_each_vector(end - begin, [=](int64_t offset, int64_t count) {
      const int64_t i = begin + offset;
      const Vec p = load(a.parameter, i, count);
      Vec g = load(a.gradient, i, count);
      if (a.l2 != 0) g = fma(l2, p, g);
      if (a.velocity) {
        const Vec b = fma(undamped, g, momentum * load(a.velocity, i, count));
        store(a.velocity, i, b, count);
        g = a.nesterov ? fma(momentum, b, g) : b;
      }
      store(a.parameter, i, fma(step, g, p), count);
    });
  });
}

void unscale(const Context& context, const UnscaleArgs& args) {
  // Zero times a value is zero if the value is finite, and NaN if it is not.
  const double zero_or_nan = sum_ranges(context, args.size, [&args](int64_t begin, int64_t end) {
    const Output values = args.values + begin;
    const Vec factor(args.factor);
    Vec check(0);
    for_each_vector(end - begin, [=, &check](int64_t i, int64_t count) {
      Vec result = load(values, i, count) * factor;
      store(values, i, result, count);
      if (values.dtype != kFloat32) result = load(values, i, count);  // rounding to 16 bits can overflow too
      check = fma(result, Vec(0), check);
    });
    return sum_lanes(check);
  });
  if (args.overflow && zero_or_nan != 0) args.overflow.set(0, 1);
}

void sum_of_squares(const Context& context, const SumOfSquaresArgs& args) {
  const double total = sum_ranges(context, args.size, [&args](int64_t begin, int64_t end) {
    const Input values = args.values + begin;
    // Taking turns between four sums hides the latency of the additions.
    Vec sums[4] = {Vec(0), Vec(0), Vec(0), Vec(0)};
    const int64_t size = end - begin;
    int64_t i = 0;
    for (; i + 4 * kLanes <= size; i += 4 * kLanes) {
      for (int64_t j = 0; j < 4; ++j) {
        const Vec x = load(values, i + j * kLanes);
        sums[j] = fma(x, x, sums[j]);
      }
    }
    for (; i < size; i += kLanes) {
      const Vec x = load(values, i, smaller(kLanes, size - i));
      sums[0] = fma(x, x, sums[0]);
    }
    return sum_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]));
  });
  args.total.set(0, args.total[0] + total);
}

}  // namespace wick::kernels::WICK_ISA
