// The variants of batch normalization, and their references.
#include "kernels/norm/batch_norm.h"

#include <cmath>

namespace wick::kernels {
namespace {

// Calls body(i) with the index of each value of channel c.
template <class Body>
void for_each_value(const BatchNormProblem& p, int64_t c, const Body& body) {
  for (int64_t o = 0; o < p.outer; ++o) {
    for (int64_t i = 0; i < p.inner; ++i) body((o * p.channels + c) * p.inner + i);
  }
}

// The number of values in a channel. An empty one counts as 1, so that its means are 0.
double divisor(const BatchNormProblem& p) { return static_cast<double>(larger(p.outer * p.inner, 1)); }

double before_relu(const BatchNormProblem& p, Input statistics, int64_t c, int64_t i) {
  const auto row = [&](BatchNormRow which) { return statistics[which * p.channels + c]; };
  return (p.x[i] - row(kMeanRow)) * row(kScaleRow) + row(kBiasRow);
}

void reference_forward(const Context& /*context*/, const BatchNormArgs& args) {
  const BatchNormProblem& p = args.problem;
  for (int64_t c = 0; c < p.channels; ++c) {
    double sum = 0;
    for_each_value(p, c, [&](int64_t i) { sum += p.x[i]; });
    const double mean = sum / divisor(p);
    double squares = 0;
    for_each_value(p, c, [&](int64_t i) { squares += (p.x[i] - mean) * (p.x[i] - mean); });
    settle_channel(args, c, mean, squares / divisor(p));

    for_each_value(p, c, [&](int64_t i) {
      const double value = before_relu(p, args.statistics, c, i);
      args.y.set(i, (p.relu && value < 0 ? 0 : value) + (args.residual ? args.residual[i] : 0));
    });
  }
}

void reference_backward(const Context& /*context*/, const BatchNormBackwardArgs& args) {
  const BatchNormProblem& p = args.problem;
  for (int64_t c = 0; c < p.channels; ++c) {
    const auto row = [&](BatchNormRow which) { return args.statistics[which * p.channels + c]; };
    const auto g = [&](int64_t i) { return p.relu && before_relu(p, args.statistics, c, i) <= 0 ? 0 : args.dy[i]; };
    const auto h = [&](int64_t i) { return (p.x[i] - row(kMeanRow)) * row(kFactorRow); };
    double sum_g = 0;
    double sum_gh = 0;
    for_each_value(p, c, [&](int64_t i) {
      sum_g += g(i);
      sum_gh += g(i) * h(i);
    });
    if (args.d_parameters) {
      args.d_parameters.set(c, sum_gh);
      args.d_parameters.set(p.channels + c, sum_g);
    }
    if (!args.dx) continue;
    for_each_value(p, c, [&](int64_t i) {
      args.dx.set(i, (g(i) - (p.training ? (sum_g + h(i) * sum_gh) / divisor(p) : 0)) * row(kScaleRow));
    });
  }
}

template <class Args>
bool has_float32_values(const Args& args) {
  const BatchNormProblem& p = args.problem;
  return fits_float32(p.x.dtype) && p.outer * p.channels * p.inner > 0;
}

// clang-format off
constexpr Variant<BatchNormArgs> kForwardVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::batch_norm)
    WICK_SIMD_VARIANT(batch_norm, has_float32_values)
    {Backend::kReference, reference_forward}};

constexpr Variant<BatchNormBackwardArgs> kBackwardVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::batch_norm_backward)
    WICK_SIMD_VARIANT(batch_norm_backward, has_float32_values)
    {Backend::kReference, reference_backward}};
// clang-format on

}  // namespace

void settle_channel(const BatchNormArgs& args, int64_t c, double mean, double variance) {
  const BatchNormProblem& p = args.problem;
  const auto count = static_cast<double>(p.outer * p.inner);
  if (!p.training) {
    mean = args.running_mean[c];
    variance = args.running_variance[c];
  } else if (args.running_mean && count > 1) {
    const double kept = 1 - args.momentum;
    args.running_mean.set(c, kept * args.running_mean[c] + args.momentum * mean);
    args.running_variance.set(c, kept * args.running_variance[c] + args.momentum * variance * count / (count - 1));
  }
  const double factor = 1 / std::sqrt(variance + args.epsilon);
  args.statistics.set(kMeanRow * p.channels + c, mean);
  args.statistics.set(kScaleRow * p.channels + c, args.weight ? args.weight[c] * factor : factor);
  args.statistics.set(kBiasRow * p.channels + c, args.bias ? args.bias[c] : 0);
  args.statistics.set(kFactorRow * p.channels + c, factor);
}

constinit const Kernel<BatchNormArgs> batch_norm{"batch_norm", kForwardVariants};
constinit const Kernel<BatchNormBackwardArgs> batch_norm_backward{"batch_norm_backward", kBackwardVariants};

}  // namespace wick::kernels
