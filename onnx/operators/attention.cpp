// Attention and rotary positions. Attention is wick's fused op, unless a node needs the scores themselves.
#include "wick/attention.h"

#include <cmath>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"
#include "wick/modes.h"

namespace wick::onnx {
namespace {

// [batch, heads, tokens, features], from that or from [batch, tokens, heads features].
Tensor as_heads(const Tensor& x, int64_t heads) {
  if (!x.is_floating_point()) stop("expected floating-point numbers, got ", x.dtype());
  if (x.dim() == 4) return x;
  if (x.dim() != 3 || heads < 1 || x.size(2) % heads != 0) stop("cannot cut ", x.sizes(), " into ", heads, " heads");
  return x.unflatten(2, {heads, x.size(2) / heads}).transpose(1, 2);
}

Tensor in_form_of(const Tensor& given, const Tensor& y) { return given.dim() == 4 ? y : y.transpose(1, 2).flatten(2); }

void check_heads(const Tensor& q, const Tensor& k, const Tensor& v) {
  if (k.sizes().slice(0, 3) != v.sizes().slice(0, 3) || q.size(0) != k.size(0) || q.size(3) != k.size(3) ||
      k.size(1) == 0 || q.size(1) % k.size(1) != 0) {
    stop("the queries ", q.sizes(), ", keys ", k.sizes(), " and values ", v.sizes(), " do not fit each other");
  }
}

// The product of each head of `a` with the head of `b` that its group shares.
Tensor grouped_product(const Tensor& a, const Tensor& b) {
  return matmul(a.unflatten(1, {b.size(1), a.size(1) / b.size(1)}), b.unsqueeze(2)).flatten(1, 2);
}

std::optional<double> scale_if_given(Setup& node) {
  return node.has("scale") ? std::optional<double>(node.real("scale")) : std::nullopt;
}

double scale_for(const Tensor& q, std::optional<double> scale) {
  return scale.value_or(1 / std::sqrt(static_cast<double>(q.size(3))));
}

class Attention {
 public:
  explicit Attention(Setup& node)
      : query_heads_(node.integer("q_num_heads", 0)),
        key_heads_(node.integer("kv_num_heads", 0)),
        left_(node.integer("left_window_size", -1)),
        right_(node.integer("right_window_size", -1)),
        stage_(node.integer("qk_matmul_output_mode", 0)),
        scale_(scale_if_given(node)),
        softcap_(node.real("softcap", 0)),
        precision_(dtype_if_given(node, "softmax_precision")) {
    if (std::min(left_, right_) < -1) node.refuse("with a window size below -1");
    if (node.flag("is_causal")) right_ = 0;
    if (stage_ < 0 || stage_ > 3) node.refuse("with qk_matmul_output_mode = ", stage_);
    if (precision_ && !is_floating_point(*precision_)) node.refuse("with a softmax in ", *precision_);
    if (node.has_input(4) != node.has_input(5)) node.refuse("with only one of past_key and past_value");
    if (node.has_input(4) && node.has_input(6)) node.refuse("with both past_key and nonpad_kv_seqlen");
  }

  void operator()(Call& c) const {
    const Tensor q = as_heads(c[0], query_heads_);
    Tensor k = as_heads(c[1], key_heads_), v = as_heads(c[2], key_heads_);
    if (c.has(4)) {
      k = join({c[4], k}, 2);
      v = join({c[5], v}, 2);
    }
    check_heads(q, k, v);
    c.set(k, 1);
    c.set(v, 2);

    const Tensor mask = c[3];
    const bool is_fused = !c.wants(3) && softcap_ == 0 && (precision_ != kFloat64 || q.dtype() == kFloat64) &&
                          !(mask.defined() && mask.requires_grad() && is_grad_enabled());
    const int64_t past = c.has(4) ? c[4].size(2) : 0;
    // The fused op knows where the diagonal lies if it starts or ends in a corner.
    AttentionOptions options{.scale = scale_};
    if (is_fused && right_ == 0 && !c.has(6) && (past == 0 || past + q.size(2) == k.size(2))) {
      options.causal = past == 0 ? Causal::kTopLeft : Causal::kBottomRight;
      options.window = std::min(left_, k.size(2) + q.size(2)) + 1;
    }
    options.mask = bias(mask, options.causal == Causal::kNone ? visible(c, q, k.size(2), past) : Tensor(), k);
    const Tensor y =
        is_fused ? attention(q, k.to(q.dtype()), v.to(q.dtype()), options) : by_steps(c, q, k, v, options.mask);
    c.set(in_form_of(c[0], y));
  }

 private:
  // Which keys each query may see by their positions, or an undefined tensor for all.
  Tensor visible(const Call& c, const Tensor& q, int64_t keys, int64_t past) const {
    if (left_ < 0 && right_ < 0 && !c.has(6)) return {};
    const Tensor key = arange(keys, q.device());
    Tensor ahead = key - (arange(q.size(2), q.device()).unsqueeze(1) + past);
    Tensor seen = q.new_ones({}, kBool);
    if (c.has(6)) {
      if (shape_of(c, 6) != Shape(q.size(0))) stop("expected a length for each of ", q.size(0), " sequences");
      const Tensor lengths = indices_at(c, 6).reshape({q.size(0), 1, 1, 1});
      seen = key < lengths;
      ahead = ahead - (lengths - q.size(2));
    }
    if (left_ >= 0) seen = logical_and(seen, ahead >= -left_);
    return right_ >= 0 ? logical_and(seen, ahead <= right_) : seen;
  }

  // What is added to the scores, or an undefined tensor for nothing. The keys beyond a short mask are hidden.
  static Tensor bias(Tensor mask, const Tensor& seen, const Tensor& k) {
    if (!mask.defined()) return seen.defined() ? where(seen, 0.0, -HUGE_VAL) : seen;
    if (mask.dtype() == kBool) mask = where(mask, 0.0, -HUGE_VAL);
    if (!mask.is_floating_point()) mask = mask.to(kFloat32);
    if (mask.dim() > 0 && mask.size(-1) < k.size(2))
      mask = pad(mask, {0, k.size(2) - mask.size(-1)}, "constant", -HUGE_VAL);
    return seen.defined() ? where(seen, mask, -HUGE_VAL) : mask;
  }

  Tensor by_steps(Call& c, const Tensor& q, const Tensor& k, const Tensor& v, const Tensor& added) const {
    const DType wide = promote_types(q.dtype(), kFloat32);
    Tensor x = grouped_product(q.to(wide) * scale_for(q, scale_), k.to(wide).mT());
    const auto reach = [&](int64_t stage) {
      if (stage == stage_ && c.wants(3)) c.set(x.to(q.dtype()), 3);
    };
    reach(0);
    if (softcap_ != 0) x = tanh(x / softcap_) * softcap_;
    reach(1);
    if (added.defined()) x = x + added.to(x.dtype()).expand(x.sizes());
    reach(2);
    // A query that sees no key gives zeros, and no NaN reaches the gradients.
    const Tensor is_blind = all(x == -HUGE_VAL, -1, true);
    x = masked_fill(x, is_blind, 0).to(promote_types(wide, precision_.value_or(wide)));
    x = masked_fill(softmax(x, -1), is_blind, 0).to(wide);
    reach(3);
    return grouped_product(x, v.to(wide)).to(q.dtype());
  }

  int64_t query_heads_, key_heads_;
  int64_t left_, right_;  // how far from its own position a query sees, or -1 for no bound
  int64_t stage_;         // after which the fourth output is taken
  std::optional<double> scale_;
  float softcap_;
  std::optional<DType> precision_;
};

Run prepare_attention(Setup& node) { return Attention(node); }

// Attention with subgraphs that change the scores and the probabilities.
Run prepare_flex_attention(Setup& node) {
  const auto graph_if_given = [&](const char* name) {
    return node.has(name) ? std::optional(node.graph(name, 1, 1)) : std::nullopt;
  };
  return [on_scores = graph_if_given("score_mod"), on_probabilities = graph_if_given("prob_mod"),
          scale = scale_if_given(node), precision = dtype_if_given(node, "softmax_precision")](Call& c) {
    const Tensor q = as_heads(c[0], 0), k = as_heads(c[1], 0), v = as_heads(c[2], 0);
    check_heads(q, k, v);
    const DType own = promote_types(q.dtype(), kFloat32), dtype = precision.value_or(own);
    if (!on_scores && !on_probabilities && dtype == own) return c.set(attention(q, k, v, {.scale = scale}));
    const auto changed = [&](std::optional<Subgraph> graph, const Tensor& x) {
      const Tensor y = graph ? c.run(*graph, {x})[0].tensor : x;
      if (!y.defined() || y.sizes() != x.sizes()) stop("a subgraph must keep the shape ", x.sizes());
      return y.to(x.device());
    };
    const Tensor scores = grouped_product(q.to(own) * scale_for(q, scale), k.to(own).mT()).to(dtype);
    const Tensor probabilities = changed(on_probabilities, softmax(changed(on_scores, scores), -1));
    c.set(grouped_product(probabilities.to(own), v.to(own)).to(q.dtype()));
  };
}

Run prepare_rotary_embedding(Setup& node) {
  return [heads = node.integer("num_heads", 0), given = node.integer("rotary_embedding_dim", 0),
          is_interleaved = node.flag("interleaved")](Call& c) {
    const DType wide = promote_types(c[0].dtype(), kFloat32);
    const Tensor x = as_heads(c[0], heads).to(wide);
    const int64_t turned = given != 0 ? given : x.size(3), half = turned / 2;
    if (turned < 0 || turned > x.size(3) || turned % 2 != 0)
      stop("cannot turn ", turned, " of ", x.size(3), " features");
    const auto table = [&](size_t i) {
      const Tensor rows = c.has(3) ? embedding(c[i], indices_at(c, 3)) : c[i];
      if (rows.dim() != 3 || rows.size(2) != half)
        stop("expected ", half, " angles for each token, got ", rows.sizes());
      return rows.to(wide).expand({x.size(0), x.size(2), half}).unsqueeze(1);
    };
    const Tensor cosines = table(1), sines = table(2);
    const int64_t pair = is_interleaved ? 4 : 3;
    const Tensor pairs = x.narrow(3, 0, turned).unflatten(3, is_interleaved ? Shape{half, 2} : Shape{2, half});
    const Tensor a = pairs.select(pair, 0), b = pairs.select(pair, 1);
    Tensor y = stack({a * cosines - b * sines, a * sines + b * cosines}, pair).flatten(3);
    if (turned < x.size(3)) y = cat({y, x.slice(3, turned)}, 3);
    c.set(in_form_of(c[0], y.to(c[0].dtype())));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Attention, 23, {3, 7, 4}, prepare_attention);
WICK_ONNX_OPERATOR_OF_TYPE(FlexAttention, "ai.onnx.preview.FlexAttention", 1, {3}, prepare_flex_attention);
WICK_ONNX_OPERATOR(RotaryEmbedding, 23, {3, 4}, prepare_rotary_embedding);

}  // namespace wick::onnx
