// Losses. Those that compare element by element broadcast the input and the target, except for the binary ones.
#pragma once

#include "torch/detail/layer.h"

namespace torch::detail {

using LossReduction = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum>;

// Registers the tensors among a loss's options as buffers, so that they move and are saved with the model.
template <class Derived, class Options>
class WeightedLoss : public nn::Cloneable<Derived> {
 public:
  explicit WeightedLoss(Options given = {}) : options(std::move(given)) { WeightedLoss::reset(); }

  void reset() override {
    weight = hold("weight", options.weight());
    if constexpr (requires { options.pos_weight(); }) pos_weight = hold("pos_weight", options.pos_weight());
  }

  Options options;
  Tensor weight, pos_weight;

 private:
  // A handle of its own, or moving a clone would move the original's too.
  Tensor hold(const char* name, Tensor& tensor) {
    if (tensor.defined()) tensor = tensor.detach();
    return this->register_buffer(name, tensor);
  }
};

}  // namespace torch::detail

namespace torch::nn {

/// It can be made from a reduction: `MSELoss(torch::kSum)`.
struct L1LossOptions {
  using reduction_t = detail::LossReduction;

  L1LossOptions() = default;
  template <class Choice>
  requires std::is_convertible_v<Choice, reduction_t> L1LossOptions(Choice reduction) : reduction_(reduction) {}
  TORCH_ARG(reduction_t, reduction) = kMean;
};
using MSELossOptions = L1LossOptions;

/// `beta` is the difference at which the loss turns from a parabola into a line of slope 1.
struct SmoothL1LossOptions {
  using reduction_t = detail::LossReduction;

  SmoothL1LossOptions() = default;
  template <class Choice>
  requires std::is_convertible_v<Choice, reduction_t> SmoothL1LossOptions(Choice reduction) : reduction_(reduction) {}
  TORCH_ARG(reduction_t, reduction) = kMean;
  TORCH_ARG(std::optional<double>, beta);  ///< 1 by default.
};

/// `delta` is the difference at which the loss turns from a parabola into a line of that slope.
struct HuberLossOptions {
  using reduction_t = detail::LossReduction;

  HuberLossOptions() = default;
  template <class Choice>
  requires std::is_convertible_v<Choice, reduction_t> HuberLossOptions(Choice reduction) : reduction_(reduction) {}
  TORCH_ARG(reduction_t, reduction) = kMean;
  TORCH_ARG(double, delta) = 1;
};

/// With `log_target`, the target holds logarithms too. kBatchMean divides the sum by the batch size.
struct KLDivLossOptions {
  using reduction_t = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum, enumtype::kBatchMean>;

  KLDivLossOptions() = default;
  template <class Choice>
  requires std::is_convertible_v<Choice, reduction_t> KLDivLossOptions(Choice reduction) : reduction_(reduction) {}
  TORCH_ARG(reduction_t, reduction) = kMean;
  TORCH_ARG(bool, log_target) = false;
};

/// For probabilities. `weight` multiplies each term.
struct BCELossOptions {
  using reduction_t = detail::LossReduction;

  TORCH_ARG(Tensor, weight);
  TORCH_ARG(reduction_t, reduction) = kMean;
};

/// For logits. `pos_weight` multiplies the terms of the positive class.
struct BCEWithLogitsLossOptions {
  using reduction_t = detail::LossReduction;

  TORCH_ARG(Tensor, weight);
  TORCH_ARG(reduction_t, reduction) = kMean;
  TORCH_ARG(Tensor, pos_weight);
};

/// For log-probabilities: a weight for each class, and a target that counts for nothing.
struct NLLLossOptions {
  using reduction_t = detail::LossReduction;

  TORCH_ARG(Tensor, weight);
  TORCH_ARG(int64_t, ignore_index) = -100;
  TORCH_ARG(reduction_t, reduction) = kMean;
};

/// The same for logits, with label smoothing.
struct CrossEntropyLossOptions {
  using reduction_t = detail::LossReduction;

  TORCH_ARG(Tensor, weight);
  TORCH_ARG(int64_t, ignore_index) = -100;
  TORCH_ARG(reduction_t, reduction) = kMean;
  TORCH_ARG(double, label_smoothing) = 0;
};

/// The margin by which the negative should be further from the anchor than the positive, and how to measure that.
struct TripletMarginLossOptions {
  using reduction_t = detail::LossReduction;

  TORCH_ARG(double, margin) = 1;
  TORCH_ARG(double, p) = 2;
  TORCH_ARG(double, eps) = 1e-6;
  TORCH_ARG(bool, swap) = false;
  TORCH_ARG(reduction_t, reduction) = kMean;
};

namespace functional {

using L1LossFuncOptions = L1LossOptions;
using MSELossFuncOptions = MSELossOptions;
using SmoothL1LossFuncOptions = SmoothL1LossOptions;
using HuberLossFuncOptions = HuberLossOptions;
using KLDivFuncOptions = KLDivLossOptions;
using BinaryCrossEntropyFuncOptions = BCELossOptions;
using BinaryCrossEntropyWithLogitsFuncOptions = BCEWithLogitsLossOptions;
using NLLLossFuncOptions = NLLLossOptions;
using CrossEntropyFuncOptions = CrossEntropyLossOptions;
using TripletMarginLossFuncOptions = TripletMarginLossOptions;

/// The losses as functions, with their options in LibTorch's structs.
Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossFuncOptions& options = {});
Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options = {});
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossFuncOptions& options = {});
Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossFuncOptions& options = {});
Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivFuncOptions& options = {});
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target,
                            const BinaryCrossEntropyFuncOptions& options = {});
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyWithLogitsFuncOptions& options = {});
Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options = {});
/// The target holds classes, or probabilities in the input's shape.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options = {});
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossFuncOptions& options = {});

}  // namespace functional

/// The loss modules that hold only their options.
WICK_TORCH_LOSS(L1Loss, functional::l1_loss);
WICK_TORCH_LOSS(MSELoss, functional::mse_loss);
WICK_TORCH_LOSS(SmoothL1Loss, functional::smooth_l1_loss);
WICK_TORCH_LOSS(HuberLoss, functional::huber_loss);
WICK_TORCH_LOSS(KLDivLoss, functional::kl_div);
WICK_TORCH_STATELESS(TripletMarginLoss, TripletMarginLossOptions,
                     (const Tensor& anchor, const Tensor& positive, const Tensor& negative),
                     functional::triplet_margin_loss(anchor, positive, negative, options));

#define WICK_TORCH_WEIGHTED_LOSS(Name, function)                                                           \
  class Name##Impl : public detail::WeightedLoss<Name##Impl, Name##Options> {                              \
   public:                                                                                                 \
    using WeightedLoss::WeightedLoss;                                                                      \
    Tensor forward(const Tensor& input, const Tensor& target) { return function(input, target, options); } \
    void pretty_print(std::ostream& stream) const override;                                                \
  };                                                                                                       \
  TORCH_MODULE(Name)
/// The loss modules that also hold weights, as buffers.
WICK_TORCH_WEIGHTED_LOSS(BCELoss, functional::binary_cross_entropy);
WICK_TORCH_WEIGHTED_LOSS(BCEWithLogitsLoss, functional::binary_cross_entropy_with_logits);
WICK_TORCH_WEIGHTED_LOSS(NLLLoss, functional::nll_loss);
WICK_TORCH_WEIGHTED_LOSS(CrossEntropyLoss, functional::cross_entropy);
#undef WICK_TORCH_WEIGHTED_LOSS

}  // namespace torch::nn
