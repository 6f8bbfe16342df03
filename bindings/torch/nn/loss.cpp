// Losses and distances.
#include "torch/nn/modules/loss.h"

#include "bindings/torch/nn/layer.h"
#include "torch/nn/modules/distance.h"
#include "torch/nn/modules/normalization.h"

namespace torch::nn {
namespace {

template <class Options>
wick::Reduction reduction_of(const Options& options) {
  if (std::holds_alternative<enumtype::kNone>(options.reduction())) return wick::Reduction::kNone;
  return std::holds_alternative<enumtype::kMean>(options.reduction()) ? wick::Reduction::kMean : wick::Reduction::kSum;
}

Tensor reduce(const Tensor& terms, wick::Reduction reduction) {
  if (reduction == wick::Reduction::kNone) return terms;
  return reduction == wick::Reduction::kSum ? wick::sum(terms) : wick::mean(terms);
}

// wick's losses refuse shapes that differ, and LibTorch's broadcast them.
std::pair<Tensor, Tensor> broadcast(const Tensor& input, const Tensor& target) {
  if (input.sizes() == target.sizes()) return {input, target};
  const wick::Shape shape = (input == target).sizes();
  return {input.expand(shape), target.expand(shape)};
}

Tensor soft_cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyLossOptions& options) {
  const double smoothing = options.label_smoothing();
  wick::check_probability("cross_entropy", "label_smoothing", smoothing);
  const int64_t dim = input.dim() > 1 ? 1 : 0;
  const Tensor smoothed = target * (1 - smoothing) + smoothing / static_cast<double>(input.size(dim));
  Tensor terms = wick::log_softmax(input, dim) * smoothed;
  if (const Tensor& weight = options.weight(); weight.defined()) {
    if (weight.sizes() != wick::Shape(input.size(dim))) {
      fail("cross_entropy", "the weight ", weight.sizes(), " does not match the logits ", input.sizes());
    }
    terms = (terms.transpose(dim, -1) * weight).transpose(dim, -1);
  }
  return reduce(-wick::sum(terms, dim), reduction_of(options));
}

}  // namespace

namespace functional {

Tensor l1_loss(const Tensor& input, const Tensor& target, const L1LossFuncOptions& options) {
  const auto [x, t] = broadcast(input, target);
  return wick::l1_loss(x, t, reduction_of(options));
}

Tensor mse_loss(const Tensor& input, const Tensor& target, const MSELossFuncOptions& options) {
  const auto [x, t] = broadcast(input, target);
  return wick::mse_loss(x, t, reduction_of(options));
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, const SmoothL1LossFuncOptions& options) {
  const auto [x, t] = broadcast(input, target);
  return wick::smooth_l1_loss(x, t, reduction_of(options), options.beta().value_or(1));
}

Tensor huber_loss(const Tensor& input, const Tensor& target, const HuberLossFuncOptions& options) {
  const auto [x, t] = broadcast(input, target);
  return wick::huber_loss(x, t, reduction_of(options), options.delta());
}

Tensor kl_div(const Tensor& input, const Tensor& target, const KLDivFuncOptions& options) {
  const auto [x, t] = broadcast(input, target);
  const Tensor loss = wick::kl_div(x, t, reduction_of(options), options.log_target());
  return std::holds_alternative<enumtype::kBatchMean>(options.reduction()) && input.dim() > 0 ? loss / input.size(0)
                                                                                              : loss;
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const BinaryCrossEntropyFuncOptions& options) {
  return wick::binary_cross_entropy(input, target, options.weight(), reduction_of(options));
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const BinaryCrossEntropyWithLogitsFuncOptions& options) {
  return wick::binary_cross_entropy_with_logits(input, target, options.weight(), options.pos_weight(),
                                                reduction_of(options));
}

Tensor nll_loss(const Tensor& input, const Tensor& target, const NLLLossFuncOptions& options) {
  return wick::nll_loss(
      input, target,
      {.ignore_index = options.ignore_index(), .reduction = reduction_of(options), .weight = options.weight()});
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const CrossEntropyFuncOptions& options) {
  if (target.is_floating_point() && target.sizes() == input.sizes()) return soft_cross_entropy(input, target, options);
  return wick::cross_entropy(input, target,
                             {.ignore_index = options.ignore_index(),
                              .reduction = reduction_of(options),
                              .label_smoothing = options.label_smoothing(),
                              .weight = options.weight()});
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, const CosineSimilarityFuncOptions& options) {
  const auto [x, y] = broadcast(a, b);
  const auto unit = NormalizeFuncOptions().dim(options.dim()).eps(options.eps());
  return wick::sum(functional::normalize(x, unit) * functional::normalize(y, unit), options.dim());
}

Tensor pairwise_distance(const Tensor& a, const Tensor& b, const PairwiseDistanceFuncOptions& options) {
  return wick::norm(a - b + options.eps(), options.p(), -1, options.keepdim());
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginLossFuncOptions& options) {
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return functional::pairwise_distance(a, b, PairwiseDistanceFuncOptions().p(options.p()).eps(options.eps()));
  };
  Tensor far = distance(anchor, negative);
  if (options.swap()) far = wick::minimum(far, distance(positive, negative));
  return reduce(wick::clamp(distance(anchor, positive) - far + options.margin(), 0), reduction_of(options));
}

}  // namespace functional

WICK_TORCH_PRINTS(L1Loss, "")
WICK_TORCH_PRINTS(MSELoss, "")
WICK_TORCH_PRINTS(SmoothL1Loss, "")
WICK_TORCH_PRINTS(HuberLoss, "")
WICK_TORCH_PRINTS(KLDivLoss, "")
WICK_TORCH_PRINTS(BCELoss, "")
WICK_TORCH_PRINTS(BCEWithLogitsLoss, "")
WICK_TORCH_PRINTS(NLLLoss, "")
WICK_TORCH_PRINTS(CrossEntropyLoss, "")
WICK_TORCH_PRINTS(TripletMarginLoss, "margin=", options.margin(), ", p=", options.p(), ", eps=", options.eps(),
                  ", swap=", options.swap())
WICK_TORCH_PRINTS(CosineSimilarity, "dim=", options.dim(), ", eps=", options.eps())
WICK_TORCH_PRINTS(PairwiseDistance, "p=", options.p(), ", eps=", options.eps(), ", keepdim=", options.keepdim())

}  // namespace torch::nn
