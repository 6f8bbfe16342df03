// The variants of cross entropy, and their references.
#include "kernels/loss/cross_entropy.h"

#include <cmath>

#include "kernels/softmax/softmax.h"

namespace wick::kernels {
namespace {

void reference_forward(const Context& /*context*/, const CrossEntropyArgs& args) {
  const CrossEntropyProblem& p = args.problem;
  for (int64_t r = 0; r < p.rows; ++r) {
    const Input x = p.logits + r * p.classes;
    const SoftmaxRow row = reference_softmax_row(x, p.classes);
    double sum = 0;
    for (int64_t i = 0; i < p.classes; ++i) sum += x[i];
    finish_cross_entropy_row(args, r, row.shift, row.log_sum, sum / static_cast<double>(p.classes));
  }
}

void reference_backward(const Context& /*context*/, const CrossEntropyBackwardArgs& args) {
  const CrossEntropyProblem& p = args.problem;
  for (int64_t r = 0; r < p.rows; ++r) {
    for (int64_t i = 0; i < p.classes; ++i) {
      const int64_t at = r * p.classes + i;
      const double probability = std::exp(p.logits[at] - args.statistics[2 * r] - args.statistics[2 * r + 1]);
      const double wanted = (i == p.targets[r] ? 1 - p.smoothing : 0) + p.smoothing / static_cast<double>(p.classes);
      args.d_logits.set(at, p.targets[r] == p.ignore_index ? 0 : args.d_losses[r] * (probability - wanted));
    }
  }
}

template <class Args>
bool has_float32_logits(const Args& args) {
  return fits_float32(args.problem.logits.dtype);
}

// clang-format off
constexpr Variant<CrossEntropyArgs> kForwardVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::cross_entropy)
    WICK_SIMD_VARIANT(cross_entropy, has_float32_logits)
    {Backend::kReference, reference_forward}};

constexpr Variant<CrossEntropyBackwardArgs> kBackwardVariants[] = {
    WICK_GPU_VARIANT(kCuda, cuda::cross_entropy_backward)
    WICK_SIMD_VARIANT(cross_entropy_backward, has_float32_logits)
    {Backend::kReference, reference_backward}};
// clang-format on

}  // namespace

void finish_cross_entropy_row(const CrossEntropyArgs& args, int64_t r, double shift, double log_sum,
                              double mean_logit) {
  const CrossEntropyProblem& p = args.problem;
  double loss = 0;
  if (p.targets[r] != p.ignore_index) {
    loss = (1 - p.smoothing) * (shift - p.logits[r * p.classes + p.targets[r]] + log_sum);
    if (p.smoothing > 0) loss += p.smoothing * (shift - mean_logit + log_sum);  // else -inf logits would give NaN
  }
  args.losses.set(r, loss);
  args.statistics.set(2 * r, shift);
  args.statistics.set(2 * r + 1, log_sum);
}

constinit const Kernel<CrossEntropyArgs> cross_entropy{"cross_entropy", kForwardVariants};
constinit const Kernel<CrossEntropyBackwardArgs> cross_entropy_backward{"cross_entropy_backward", kBackwardVariants};

}  // namespace wick::kernels
