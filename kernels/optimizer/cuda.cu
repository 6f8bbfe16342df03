// The optimizer kernels on a GPU. Differences such as 1 - beta are taken on the host, in double precision.
#include "kernels/cuda/reduce.h"
#include "kernels/optimizer/variants.h"

namespace wick::kernels::cuda {
namespace {

template <class T, class Args>
WICK_DEVICE T decayed_gradient(const Args& args, int64_t i, T parameter) {
  const T gradient = load<T>(args.gradient, i);
  return args.l2 == 0 ? gradient : fma(static_cast<T>(args.l2), parameter, gradient);
}

template <class T>
void run_adam(const Context& context, const AdamArgs& args) {
  const auto share1 = static_cast<T>(1 - args.beta1);
  const auto share2 = static_cast<T>(1 - args.beta2);
  for_each(context, args.size, [=] __device__(int64_t i) {
    const T p = load<T>(args.parameter, i);
    const T g = decayed_gradient(args, i, p);
    const T m = T(args.beta1) * load<T>(args.mean, i) + share1 * g;
    T v = T(args.beta2) * load<T>(args.square, i) + share2 * g * g;
    store(args.mean, i, m);
    store(args.square, i, v);
    if (args.max_square) {
      const T largest = load<T>(args.max_square, i);
      if (v < largest) v = largest;
      store(args.max_square, i, v);
    }
    store(args.parameter, i,
          T(args.decay) * p - T(args.step_size) * m / (sqrt(v) / T(args.root_correction) + T(args.eps)));
  });
}

template <class T>
void run_sgd(const Context& context, const SgdArgs& args) {
  const auto share = static_cast<T>(1 - args.dampening);
  for_each(context, args.size, [=] __device__(int64_t i) {
    const T p = load<T>(args.parameter, i);
    T g = decayed_gradient(args, i, p);
    if (args.velocity) {
      const T b = T(args.momentum) * load<T>(args.velocity, i) + share * g;
      store(args.velocity, i, b);
      g = args.nesterov ? g + T(args.momentum) * b : b;
    }
    store(args.parameter, i, p - T(args.lr) * g);
  });
}

template <class T>
void run_unscale(const Context& context, const UnscaleArgs& args) {
  if (args.overflow && args.overflow.dtype != kFloat32) throw Error("unscale: on a GPU the flag must be float32");
  for_each(context, args.size, [=] __device__(int64_t i) {
    store(args.values, i, load<T>(args.values, i) * T(args.factor));
    if (args.overflow && !isfinite(load<T>(args.values, i))) atomicExch(&element<float>(args.overflow, 0), 1.0F);
  });
}

// In double precision, since the square of a finite float can overflow.
template <class T>
void run_sum_of_squares(const Context& context, const SumOfSquaresArgs& args) {
  reduce(
      context, {1, args.size, true}, 0.0,
      [=] __device__(int64_t /*line*/, int64_t i) {
        const double value = load<T>(args.values, i);
        return value * value;
      },
      Add(), [=] __device__(int64_t /*line*/, double sum) { store(args.total, 0, load<double>(args.total) + sum); });
}

}  // namespace

void adam(const Context& context, const AdamArgs& args) {
  WICK_FOR_FLOATS(run_adam, args.parameter.dtype)(context, args);
}

void sgd(const Context& context, const SgdArgs& args) { WICK_FOR_FLOATS(run_sgd, args.parameter.dtype)(context, args); }

void unscale(const Context& context, const UnscaleArgs& args) {
  WICK_FOR_FLOATS(run_unscale, args.values.dtype)(context, args);
}

void sum_of_squares(const Context& context, const SumOfSquaresArgs& args) {
  WICK_FOR_FLOATS(run_sum_of_squares, args.values.dtype)(context, args);
}

}  // namespace wick::kernels::cuda
