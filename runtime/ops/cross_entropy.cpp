// The losses over classes. The usual case is one fused kernel, and the others are composed.
#include "kernels/loss/cross_entropy.h"

#include "runtime/ops/index.h"
#include "runtime/recorder.h"
#include "wick/ops.h"

namespace wick {
namespace {

kernels::CrossEntropyProblem describe(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  return {targets.numel(),        logits.size(-1),      input(logits),
          input_indices(targets), options.ignore_index, options.label_smoothing};
}

// The loss of each target, float32 or better, from contiguous logits whose last dimension is the classes.
Tensor losses_of(const Op& op, const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const Tensor losses = op.empty(targets.sizes(), accumulator_dtype(logits.dtype()));
  const Tensor statistics = op.empty({targets.numel(), 2}, losses.dtype());
  op.run(kernels::cross_entropy, {describe(logits, targets, options), output(losses), output(statistics)});
  return op.record(losses, {logits},
                   [op, options, statistics, x = Saved(logits), t = Saved(targets)](const Tensor& dy) {
                     op.refuse_second_derivative();
                     const Tensor dx = empty_like(*x);
                     op.run(kernels::cross_entropy_backward,
                            {describe(*x, *t, options), input(statistics), input(dy.contiguous()), output(dx)});
                     return Grads{dx};
                   });
}

// Checked arguments: scores with the classes last, and contiguous int64 targets.
struct Scored {
  Tensor scores;
  Tensor targets;
};

void check_arguments(const Op& op, const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  op.check_floating(logits);
  op.check(targets);
  check_probability(op.name(), "label_smoothing", options.label_smoothing);
  if (logits.dim() == 0) op.fail("the logits need a dimension of classes");
  if (options.weight.defined() && options.weight.sizes() != Shape(logits.size(logits.dim() > 1 ? 1 : 0))) {
    op.fail("the weight ", options.weight.sizes(), " does not match the logits ", logits.sizes());
  }
}

Scored prepare(const Op& op, const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  check_arguments(op, logits, targets, options);
  Tensor x = logits;
  for (int64_t d = 1; d + 1 < logits.dim(); ++d) x = x.transpose(d, d + 1);
  if (x.sizes().slice(0, x.dim() - 1) != targets.sizes()) {
    op.fail("the targets ", targets.sizes(), " do not match the logits ", logits.sizes(),
            logits.dim() > 2 ? ", whose classes must be dimension 1" : "");
  }
  return {x, checked_indices(op, targets, x.size(-1), options.ignore_index)};
}

// `factors` holds what each term counts for in a mean.
Tensor combine(const Tensor& terms, const Tensor& factors, Reduction reduction) {
  if (reduction == Reduction::kNone) return terms;
  return reduction == Reduction::kSum ? sum(terms) : sum(terms) / sum(factors);
}

Tensor composed_loss(const Op& op, const Tensor& log_p, const Tensor& targets, const CrossEntropyOptions& options) {
  const Tensor counted = targets != options.ignore_index;
  const Tensor classes = where(counted, targets, 0).unsqueeze(-1);
  const Tensor weight = options.weight.defined() ? op.widen(options.weight) : ones(log_p.size(-1), log_p.options());
  const Tensor factors = where(counted, index_select(weight, 0, classes.flatten()).view(targets.sizes()), 0);
  Tensor terms = gather(log_p, -1, classes).squeeze(-1) * factors;
  if (const double e = options.label_smoothing; e > 0) terms = (1 - e) * terms + e * mean(log_p * weight, -1);
  return combine(where(counted, -terms, 0), factors, options.reduction);
}

Tensor against_probabilities(const Op& op, const Tensor& logits, const Tensor& targets,
                             const CrossEntropyOptions& options) {
  check_arguments(op, logits, targets, options);
  if (options.ignore_index >= 0) op.fail("targets that are probabilities take no ignore_index");
  const int64_t dim = logits.dim() > 1 ? 1 : 0;
  const double e = options.label_smoothing;
  const Tensor smoothed = op.widen(targets) * (1 - e) + e / static_cast<double>(logits.size(dim));
  Tensor terms = log_softmax(op.widen(logits), dim) * smoothed;
  if (options.weight.defined()) terms = (terms.transpose(dim, -1) * op.widen(options.weight)).transpose(dim, -1);
  terms = -sum(terms, dim);
  return combine(terms, ones_like(terms), options.reduction).to(promote_types(op.dtype(logits), op.dtype(targets)));
}

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const Op op("cross_entropy", logits, Precision::kFull);
  if (targets.defined() && targets.is_floating_point() && targets.sizes() == logits.sizes()) {
    return against_probabilities(op, logits, targets, options);
  }
  const auto [x, classes] = prepare(op, logits, targets, options);
  const Tensor loss = options.weight.defined() ? composed_loss(op, log_softmax(op.widen(x), -1), classes, options)
                                               : combine(losses_of(op, x.contiguous(), classes, options),
                                                         classes != options.ignore_index, options.reduction);
  return loss.to(op.dtype(logits));
}

Tensor nll_loss(const Tensor& log_probabilities, const Tensor& targets, const CrossEntropyOptions& options) {
  const Op op("nll_loss", log_probabilities, Precision::kFull);
  const auto [x, classes] = prepare(op, log_probabilities, targets, options);
  return composed_loss(op, op.widen(x), classes, options).to(op.dtype(x));
}

}  // namespace wick
