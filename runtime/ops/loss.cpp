// The losses that compare tensors element by element or vector by vector. All compute in float32 or better.
#include "runtime/ops/map.h"

namespace wick {
namespace {

Tensor reduced(const Tensor& terms, Reduction reduction) {
  return reduction == Reduction::kNone ? terms : reduction == Reduction::kSum ? sum(terms) : mean(terms);
}

// The reduction of term(op, input, target).
template <class Term>
Tensor loss(const char* name, const Tensor& input, const Tensor& target, Reduction reduction, const Term& term) {
  const Op op(name, input, Precision::kFull);
  op.check(target);
  // Broadcasting [N, 1] against [N] is a common mistake that would train without complaint.
  if (input.sizes() != target.sizes())
    op.fail("the input ", input.sizes(), " and the target ", target.sizes(), " differ in shape");
  const Tensor x = op.widen(input);
  return reduced(term(op, x, op.widen(target)), reduction).to(promote_types(op.dtype(input), op.dtype(target)));
}

Tensor weighted(const Op& op, const Tensor& terms, const Tensor& weight) {
  if (!weight.defined()) return terms;
  if (broadcast_shapes(op, weight.sizes(), terms.sizes()) != terms.sizes()) {
    op.fail("cannot broadcast the weight ", weight.sizes(), " to ", terms.sizes());
  }
  return terms * op.widen(weight);
}

Tensor huber(const Tensor& difference, double delta) {
  const Tensor inner = clamp(difference, -delta, delta);
  return inner * (difference - inner / 2);
}

// PyTorch's gradient, which stays finite and keeps its sign where a probability is exactly 0 or 1.
Tensor binary_terms(const Op& op, const Tensor& p, const Tensor& target) {
  for (const Tensor& values : {p, target}) {
    if (!all(logical_and(values >= 0, values <= 1)).item<bool>()) op.fail("inputs and targets must be from 0 to 1");
  }
  const auto logarithms = [](const Tensor& x) { return std::pair(clamp(log(x), -100), clamp(log1p(-x), -100)); };
  const auto [yes, no] = logarithms(p.detach());
  const Tensor terms = no * (target.detach() - 1) - yes * target.detach();
  return op.record(terms, {p, target},
                   [logarithms, p = Saved(p), t = Saved(target)](const Tensor& dy, const Node& node) {
                     const Tensor dp = dy * (*p - *t) / clamp(*p * (1 - *p), 1e-12);
                     if (!node.needs(1)) return Grads{dp};
                     const auto [log_yes, log_no] = logarithms(*p);
                     return Grads{dp, dy * (log_no - log_yes)};
                   });
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return loss("mse_loss", input, target, reduction,
              [](const Op& /*op*/, const Tensor& x, const Tensor& t) { return square(x - t); });
}

Tensor l1_loss(const Tensor& input, const Tensor& target, Reduction reduction) {
  return loss("l1_loss", input, target, reduction,
              [](const Op& /*op*/, const Tensor& x, const Tensor& t) { return abs(x - t); });
}

Tensor huber_loss(const Tensor& input, const Tensor& target, Reduction reduction, double delta) {
  return loss("huber_loss", input, target, reduction, [=](const Op& op, const Tensor& x, const Tensor& t) {
    if (!(delta > 0)) op.fail("delta must be positive, got ", delta);
    return huber(x - t, delta);
  });
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, Reduction reduction, double beta) {
  return loss("smooth_l1_loss", input, target, reduction, [=](const Op& op, const Tensor& x, const Tensor& t) {
    if (!(beta >= 0)) op.fail("beta cannot be negative: ", beta);
    return beta == 0 ? abs(x - t) : huber(x - t, beta) / beta;
  });
}

Tensor kl_div(const Tensor& input, const Tensor& target, Reduction reduction, bool log_target) {
  return loss("kl_div", input, target, reduction, [=](const Op& /*op*/, const Tensor& x, const Tensor& t) {
    return log_target ? exp(t) * (t - x) : t * (log(where(t == 0, 1, t)) - x);  // 0 log 0 is 0
  });
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight, Reduction reduction) {
  return loss("binary_cross_entropy", input, target, reduction, [&](const Op& op, const Tensor& p, const Tensor& t) {
    return weighted(op, binary_terms(op, p, t), weight);
  });
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const Tensor& weight,
                                        const Tensor& pos_weight, Reduction reduction) {
  const auto term = [&](const Op& op, const Tensor& x, const Tensor& t) {
    return weighted(op, (t - 1) * log_sigmoid(-x) - weighted(op, t * log_sigmoid(x), pos_weight), weight);
  };
  return loss("binary_cross_entropy_with_logits", input, target, reduction, term);
}

Tensor cosine_similarity(const Tensor& a, const Tensor& b, int64_t dim, double eps) {
  const Op op("cosine_similarity", a, Precision::kFull);
  if (!(eps >= 0)) op.fail("eps cannot be negative: ", eps);
  const Shape shape = broadcast_shapes(op, a.sizes(), b.sizes());
  const auto unit = [&](const Tensor& vectors) {
    const Tensor x = op.widen(vectors).expand(shape);
    const Tensor length = norm(x, 2, dim, true);
    return x / (length + relu(eps - length.detach()));  // as in PyTorch, a length below eps keeps its gradient
  };
  return sum(unit(a) * unit(b), dim).to(promote_types(op.dtype(a), op.dtype(b)));
}

Tensor pairwise_distance(const Tensor& a, const Tensor& b, strict::Double p, strict::Double eps, strict::Bool keepdim) {
  const Op op("pairwise_distance", a, Precision::kFull);
  const Tensor distance = norm(op.widen(a) - op.widen(b) + static_cast<double>(eps), p, -1, keepdim);
  return distance.to(promote_types(op.dtype(a), op.dtype(b)));
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           const TripletMarginOptions& options) {
  const Op op("triplet_margin_loss", anchor, Precision::kFull);
  if (positive.dim() != anchor.dim() || negative.dim() != anchor.dim()) {
    op.fail("the ranks differ: ", anchor.sizes(), ", ", positive.sizes(), " and ", negative.sizes());
  }
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return pairwise_distance(a, b, options.p, options.eps);
  };
  // Each is widened once, so that its gradients cancel before they are rounded.
  const Tensor x = op.widen(anchor);
  const Tensor same = op.widen(positive);
  const Tensor other = op.widen(negative);
  const Tensor apart = options.swap ? minimum(distance(x, other), distance(same, other)) : distance(x, other);
  return reduced(clamp(distance(x, same) - apart + options.margin, 0), options.reduction)
      .to(promote_types(op.dtype(anchor), promote_types(op.dtype(positive), op.dtype(negative))));
}

}  // namespace wick
