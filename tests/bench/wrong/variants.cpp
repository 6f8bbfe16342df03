// A plug-in whose variants each have one fault, which wick-bench must find.
#include <algorithm>
#include <cmath>

#include "bench/plugin.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/gemm.h"
#include "kernels/optimizer/optimizer.h"
#include "kernels/reduce/reduce.h"
#include "kernels/softmax/softmax.h"

namespace {

using namespace wick::kernels;

// Element 1 lies between the samples that the reference gives of a large product.
void one_element(const Context& context, const GemmArgs& args) {
  gemm(context, args);
  args.c.set(1, args.c[1] + 0.01);
}

void not_a_number(const Context& context, const GemmArgs& args) {
  gemm(context, args);
  args.c.set(0, NAN);
}

// The variant before it has left the right values there.
void idle(const Context& /*context*/, const GemmArgs& /*args*/) {}

void on_threads(const Context& context, const GemmArgs& args) {
  context.workers() > 1 ? one_element(context, args) : gemm(context, args);
}

void after_first_call(const Context& context, const GemmArgs& args) {
  static int64_t calls = 0;
  calls++ > 0 ? one_element(context, args) : gemm(context, args);
}

// exp(x) / sum(exp(x)) as it is written, which overflows.
void unshifted(const Context& /*context*/, const SoftmaxArgs& args) {
  for (int64_t start = 0; start < args.rows * args.size; start += args.size) {
    const auto term = [&](int64_t i) { return std::exp(static_cast<float>(args.in[start + i])); };
    double sum = 0;
    for (int64_t i = 0; i < args.size; ++i) sum += term(i);
    for (int64_t i = 0; i < args.size; ++i) args.out.set(start + i, term(i) / sum);
  }
}

// Zeroes what is small beside the largest output, which is about half of them.
void flushed(const Context& context, const SoftmaxArgs& args) {
  softmax(context, args);
  double largest = 0;
  for (int64_t i = 0; i < args.rows * args.size; ++i) largest = std::max(largest, args.out[i]);
  for (int64_t i = 0; i < args.rows * args.size; ++i) {
    if (args.out[i] < largest / 150) args.out.set(i, 0);
  }
}

// Wrong by three units of bfloat16's last place.
void biased(const Context& context, const GemmArgs& args) {
  gemm(context, args);
  for (int64_t i = 0; i < args.m * args.n; ++i) args.c.set(i, args.c[i] * 1.018);
}

// c = a b + 0 c, as a BLAS might be misread.
void reads_result(const Context& context, const GemmArgs& args) {
  const double old = args.c[0];
  gemm(context, args);
  args.c.set(0, args.c[0] + 0 * old);
}

void without_eps(const Context& context, const AdamArgs& args) {
  AdamArgs changed = args;
  changed.eps = 0;
  adam(context, changed);
}

void one_run(const Context& /*context*/, const SumArgs& args) {
  for (int64_t row = 0; row < args.outer; ++row) {
    float sum = 0;
    for (int64_t i = 0; i < args.size; ++i) sum += static_cast<float>(args.in[row * args.size + i]);
    args.out.set(row, sum);
  }
}

// Applies a formula in float32, for the plain form.
template <float (*formula)(float)>
void each(const Context& /*context*/, const MapArgs& args) {
  for (int64_t i = 0; i < args.sizes[0]; ++i) args.out.set(i, formula(static_cast<float>(args.operands[0].values[i])));
}
float subtracted(float x) { return std::exp(x) - 1; }
float quotient(float x) { return std::expm1(2 * x) / (std::exp(2 * x) + 1); }
float drops_nan(float x) { return x > 0 ? x : 0; }
float away_from_zero(float x) { return std::round(x); }

}  // namespace

WICK_BENCH_PLUGIN(variants) {
  variants.add(gemm, "idle", idle);
  variants.add(gemm, "one_element", one_element);
  variants.add(gemm, "not_a_number", not_a_number);
  variants.add(gemm, "on_threads", on_threads);
  variants.add(gemm, "after_first_call", after_first_call);
  variants.add(gemm, "biased", biased, [](const GemmArgs& args) { return args.c.dtype == wick::kBFloat16; });
  variants.add(gemm, "reads_result", reads_result);
  variants.add(softmax, "unshifted", unshifted);
  variants.add(softmax, "flushed", flushed);
  variants.add(adam, "without_eps", without_eps);
  variants.add(reduce_sum, "one_run", one_run);
  variants.add(map::gelu, "tanh_form",
               [](const Context& context, const MapArgs& args) { map::gelu_tanh(context, args); });
  variants.add(map::expm1, "subtracted", each<subtracted>);
  variants.add(map::tanh, "quotient", each<quotient>);
  variants.add(map::relu, "drops_nan", each<drops_nan>);
  variants.add(map::round, "away_from_zero", each<away_from_zero>);
}
