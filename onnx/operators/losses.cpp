// The losses over classes.
#include "onnx/operators/numbers.h"

namespace wick::onnx {
namespace {

// With `kFromScores` the input is scores, and the log-probabilities are a second result.
template <bool kFromScores>
Run prepare_loss(Setup& node) {
  constexpr Reduction kReductions[] = {Reduction::kMean, Reduction::kSum, Reduction::kNone};
  return [ignored = node.integer("ignore_index", INT64_MIN),
          reduction = kReductions[node.choice("reduction", {"mean", "sum", "none"})]](Call& c) {
    const Tensor x = c[0];
    if (x.dim() < 2) stop("the input must be [N, C, ...], not ", x.sizes());
    const CrossEntropyOptions options = {.ignore_index = ignored, .reduction = reduction, .weight = c[2]};
    c.set(kFromScores ? cross_entropy(x, c[1], options) : nll_loss(x, c[1], options));
    if (c.wants(1)) c.set(log_softmax(x, 1), 1);
  };
}

}  // namespace

WICK_ONNX_OPERATOR(NegativeLogLikelihoodLoss, 12, {2, 3}, prepare_loss<false>);
WICK_ONNX_OPERATOR(SoftmaxCrossEntropyLoss, 12, {2, 3, 2}, prepare_loss<true>);

}  // namespace wick::onnx
