// Loss functions. Under autocast they give float32.
#pragma once

#include <cstdint>

#include "wick/tensor.h"

namespace wick {

/// How a loss combines its terms.
enum class Reduction : uint8_t { kNone, kMean, kSum };

/// The options of cross_entropy().
struct CrossEntropyOptions {
  int64_t ignore_index = -100;             ///< Targets of this value count for nothing.
  Reduction reduction = Reduction::kMean;  ///< kNone gives a loss for each target.
  double label_smoothing = 0;              ///< The share of each target that is spread evenly over all classes.
  Tensor weight{};  ///< [C]: a factor for each class. The mean then divides by the sum of the targets' factors.
};

/// The loss of `logits` [C], [N, C] or [N, C, ...] against integer class `targets` [], [N] or [N, ...].
/// The mean over no counted target is NaN, as in PyTorch, and its gradients are zero.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});
/// The same from log-probabilities.
Tensor nll_loss(const Tensor& log_probabilities, const Tensor& targets, const CrossEntropyOptions& options = {});

/// (input - target)^2. In this and the following, the two must have the same shape.
Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::kMean);
/// |input - target|.
Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::kMean);
/// Half the squared difference up to `delta`, and from there a straight line.
Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::kMean, double delta = 1);
/// huber_loss() divided by `beta`, or l1_loss() if that is 0.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::kMean,
                      double beta = 1);
/// target (log(target) - input), for log-probabilities `input`. With `log_target`, `target` holds logarithms too.
Tensor kl_div(const Tensor& input, const Tensor& target, Reduction reduction = Reduction::kMean,
              bool log_target = false);

/// -weight (target log(input) + (1 - target) log(1 - input)), with each logarithm at least -100.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight = {},
                            Reduction reduction = Reduction::kMean);
/// The same of sigmoid(input), computed without overflow. `pos_weight` multiplies the first term.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const Tensor& weight = {},
                                        const Tensor& pos_weight = {}, Reduction reduction = Reduction::kMean);

}  // namespace wick
