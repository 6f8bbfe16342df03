// Cross entropy with label smoothing, straight from the logits: the probabilities are never stored.
#pragma once

#include <cstdint>

#include "kernels/kernel.h"

namespace wick::kernels {

// With p = softmax(row) and smoothing e, a row's loss is -(1 - e) log p[target] - e mean(log p).
// A row whose target is `ignore_index` has no loss and no gradient. All other targets are valid classes.
struct CrossEntropyProblem {
  int64_t rows = 0;
  int64_t classes = 0;
  Input logits;
  const int64_t* targets = nullptr;
  int64_t ignore_index = -100;
  double smoothing = 0;
};

struct CrossEntropyArgs {
  CrossEntropyProblem problem;
  Output losses;      // [rows]
  Output statistics;  // [rows, 2], float32 or better: the two numbers of SoftmaxRow
};

// d_logits = d_loss (p - (1 - e) one_hot(target) - e / classes).
struct CrossEntropyBackwardArgs {
  CrossEntropyProblem problem;
  Input statistics;
  Input d_losses;
  Output d_logits;
};

extern const Kernel<CrossEntropyArgs> cross_entropy;
extern const Kernel<CrossEntropyBackwardArgs> cross_entropy_backward;

// Writes the loss and statistics of row r. `mean_logit` is read only with smoothing.
void finish_cross_entropy_row(const CrossEntropyArgs& args, int64_t r, double shift, double log_sum, double mean_logit);

// clang-format off
WICK_SIMD_DECLARE(
  void cross_entropy(const Context& context, const CrossEntropyArgs& args);
  void cross_entropy_backward(const Context& context, const CrossEntropyBackwardArgs& args);
)
// clang-format on

namespace cuda {
void cross_entropy(const Context& context, const CrossEntropyArgs& args);
void cross_entropy_backward(const Context& context, const CrossEntropyBackwardArgs& args);
}  // namespace cuda

}  // namespace wick::kernels
