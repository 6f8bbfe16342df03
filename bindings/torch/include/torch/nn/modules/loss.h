// Losses. Those that compare element by element broadcast the input and the target, except for the binary ones.
#pragma once

#include "torch/detail/layer.h"

namespace torch::detail {

using LossReduction = std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum>;

template <class Options>
wick::Reduction reduction_of(const Options& options) {
  if (std::holds_alternative<enumtype::kNone>(options.reduction())) return wick::Reduction::kNone;
  return std::holds_alternative<enumtype::kMean>(options.reduction()) ? wick::Reduction::kMean : wick::Reduction::kSum;
}

// wick's losses refuse shapes that differ, and LibTorch's broadcast them.
template <class Loss, class Options, class... Rest>
Tensor broadcast(Loss loss, const Tensor& input, const Tensor& target, const Options& options, Rest... rest) {
  const wick::Shape shape = input.sizes() == target.sizes() ? input.sizes() : (input == target).sizes();
  return loss(input.expand(shape), target.expand(shape), reduction_of(options), rest...);
}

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

// The option `reduction`, and a constructor from it: `MSELoss(torch::kSum)`.
#define WICK_TORCH_REDUCTION(Options, ...)             \
  using reduction_t = __VA_ARGS__;                     \
  Options() = default;                                 \
  template <std::convertible_to<reduction_t> Choice>   \
  Options(Choice reduction) : reduction_(reduction) {} \
  TORCH_ARG(reduction_t, reduction) = kMean

/// Only the reduction.
struct L1LossOptions {
  WICK_TORCH_REDUCTION(L1LossOptions, detail::LossReduction);
};
using MSELossOptions = L1LossOptions;

/// `beta` is the difference at which the loss turns from a parabola into a line of slope 1.
struct SmoothL1LossOptions {
  WICK_TORCH_REDUCTION(SmoothL1LossOptions, detail::LossReduction);
  TORCH_ARG(std::optional<double>, beta);  ///< 1 by default.
};

/// `delta` is the difference at which the loss turns from a parabola into a line of that slope.
struct HuberLossOptions {
  WICK_TORCH_REDUCTION(HuberLossOptions, detail::LossReduction);
  TORCH_ARG(double, delta) = 1;
};

/// With `log_target`, the target holds logarithms too. kBatchMean divides the sum by the batch size.
struct KLDivLossOptions {
  WICK_TORCH_REDUCTION(KLDivLossOptions,
                       std::variant<enumtype::kNone, enumtype::kMean, enumtype::kSum, enumtype::kBatchMean>);
  TORCH_ARG(bool, log_target) = false;
};

/// For probabilities. `weight` multiplies each term.
struct BCELossOptions {
  WICK_TORCH_REDUCTION(BCELossOptions, detail::LossReduction);
  TORCH_ARG(Tensor, weight);
};

/// For logits. `pos_weight` multiplies the terms of the positive class.
struct BCEWithLogitsLossOptions {
  WICK_TORCH_REDUCTION(BCEWithLogitsLossOptions, detail::LossReduction);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(Tensor, pos_weight);
};

/// For log-probabilities: a weight for each class, and a target that counts for nothing.
struct NLLLossOptions {
  WICK_TORCH_REDUCTION(NLLLossOptions, detail::LossReduction);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(int64_t, ignore_index) = -100;
};

/// The same for logits, with label smoothing.
struct CrossEntropyLossOptions {
  WICK_TORCH_REDUCTION(CrossEntropyLossOptions, detail::LossReduction);
  TORCH_ARG(Tensor, weight);
  TORCH_ARG(int64_t, ignore_index) = -100;
  TORCH_ARG(double, label_smoothing) = 0;
};

/// The margin by which the negative should be further from the anchor than the positive, and how to measure that.
struct TripletMarginLossOptions {
  WICK_TORCH_REDUCTION(TripletMarginLossOptions, detail::LossReduction);
  TORCH_ARG(double, margin) = 1;
  TORCH_ARG(double, p) = 2;
  TORCH_ARG(double, eps) = 1e-6;
  TORCH_ARG(bool, swap) = false;
};

#undef WICK_TORCH_REDUCTION

namespace functional {

using KLDivFuncOptions = KLDivLossOptions;
using BinaryCrossEntropyFuncOptions = BCELossOptions;
using BinaryCrossEntropyWithLogitsFuncOptions = BCEWithLogitsLossOptions;
using CrossEntropyFuncOptions = CrossEntropyLossOptions;
using TripletMarginLossFuncOptions = TripletMarginLossOptions;

/// The one loss of three tensors.
inline Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                                  const TripletMarginLossFuncOptions& options = {}) {
  return wick::triplet_margin_loss(
      anchor, positive, negative,
      {options.margin(), options.p(), options.eps(), options.swap(), detail::reduction_of(options)});
}

}  // namespace functional

/// The losses that hold only their options, as functions and as modules.
WICK_TORCH_LOSS(L1Loss, l1_loss, detail::broadcast(wick::l1_loss, input, target, options));
WICK_TORCH_LOSS(MSELoss, mse_loss, detail::broadcast(wick::mse_loss, input, target, options));
WICK_TORCH_LOSS(SmoothL1Loss, smooth_l1_loss,
                detail::broadcast(wick::smooth_l1_loss, input, target, options, options.beta().value_or(1)));
WICK_TORCH_LOSS(HuberLoss, huber_loss, detail::broadcast(wick::huber_loss, input, target, options, options.delta()));
WICK_TORCH_LOSS(KLDivLoss, kl_div,
                detail::broadcast(wick::kl_div, input, target, options, options.log_target()) /
                    (std::holds_alternative<enumtype::kBatchMean>(options.reduction()) && input.dim() > 0
                         ? input.size(0)
                         : 1));
WICK_TORCH_STATELESS(TripletMarginLoss, TripletMarginLossOptions,
                     (const Tensor& anchor, const Tensor& positive, const Tensor& negative),
                     functional::triplet_margin_loss(anchor, positive, negative, options));

#define WICK_TORCH_WEIGHTED_LOSS(Name, function, ...)                                                                  \
  WICK_TORCH_LOSS_FUNCTION(Name, function, __VA_ARGS__)                                                                \
  class Name##Impl : public detail::WeightedLoss<Name##Impl, Name##Options> {                                          \
   public:                                                                                                             \
    using WeightedLoss::WeightedLoss;                                                                                  \
    Tensor forward(const Tensor& input, const Tensor& target) { return functional::function(input, target, options); } \
    void pretty_print(std::ostream& stream) const override;                                                            \
  };                                                                                                                   \
  TORCH_MODULE(Name)
/// Those whose modules also hold weights, as buffers.
WICK_TORCH_WEIGHTED_LOSS(BCELoss, binary_cross_entropy,
                         wick::binary_cross_entropy(input, target, options.weight(), detail::reduction_of(options)));
WICK_TORCH_WEIGHTED_LOSS(BCEWithLogitsLoss, binary_cross_entropy_with_logits,
                         wick::binary_cross_entropy_with_logits(input, target, options.weight(), options.pos_weight(),
                                                                detail::reduction_of(options)));
WICK_TORCH_WEIGHTED_LOSS(NLLLoss, nll_loss,
                         wick::nll_loss(input, target,
                                        {options.ignore_index(), detail::reduction_of(options), 0, options.weight()}));
WICK_TORCH_WEIGHTED_LOSS(CrossEntropyLoss, cross_entropy,
                         wick::cross_entropy(input, target,
                                             {options.ignore_index(), detail::reduction_of(options),
                                              options.label_smoothing(), options.weight()}));
#undef WICK_TORCH_WEIGHTED_LOSS

}  // namespace torch::nn
