// Losses and distances. Under autocast they give float32.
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
/// The mean over no counted target is NaN, as in PyTorch, and its gradients are zero. Floating-point targets in the
/// shape of the logits are the probabilities of the classes.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});
/// The same from log-probabilities, for integer targets.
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

/// The cosine of the angle between the vectors along `dim`. The two are broadcast, and a length counts as at least eps.
Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim = 1, double eps = 1e-8);
/// The p-norm of a - b + eps along the last dimension.
Tensor pairwise_distance(const Tensor& a, const Tensor& b, strict::Double p = 2, strict::Double eps = 1e-6,
                         strict::Bool keepdim = false);

/// The options of triplet_margin_loss().
struct TripletMarginOptions {
  double margin = 1;                       ///< By how much the negative should be further away than the positive.
  double p = 2;                            ///< As in pairwise_distance().
  double eps = 1e-6;                       ///< Likewise.
  bool swap = false;                       ///< Whether the negative's distance from the positive counts, if it is less.
  Reduction reduction = Reduction::kMean;  ///< kNone gives a loss for each triplet.
};

/// max(distance(anchor, positive) - distance(anchor, negative) + margin, 0).
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginOptions& options = {});

}  // namespace wick

// clang-format off
#define WICK_LOSS_OPS(X, OWN) OWN(cross_entropy) X(nll_loss) X(mse_loss) X(l1_loss) X(huber_loss) X(smooth_l1_loss) \
  X(kl_div) X(binary_cross_entropy) X(binary_cross_entropy_with_logits) X(cosine_similarity) X(pairwise_distance) \
  OWN(triplet_margin_loss)
// clang-format on
