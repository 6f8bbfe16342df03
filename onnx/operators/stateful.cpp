// The layers of recurrent language models, which hand a state from one run to the next.
#include <cmath>

#include "onnx/operators/layer.h"
#include "onnx/operators/row.h"
#include "wick/modes.h"

namespace wick::onnx {
namespace {

Run prepare_causal_conv(Setup& node) {
  const int64_t dilation = node.integer("dilation", 1);
  if (dilation < 1) node.refuse("with dilation = ", dilation);
  return [dilation, activates = node.choice("activation", {"none", "silu", "swish"}) > 0](Call& c) {
    const Tensor x = c[0];
    const Tensor weight = c[1];
    if (x.dim() != 3 || weight.dim() != 3 || weight.size(2) == 0) {
      stop("expected [B, C, L] and a weight [C, 1, K], got ", x.sizes(), " and ", weight.sizes());
    }
    const Shape state = {x.size(0), x.size(1), Shape{weight.size(2) - 1, dilation}.numel()};
    expect_shape("weight", weight, {x.size(1), 1, weight.size(2)});
    expect_shape("past_state", c[3], state);
    const Tensor joined = cat({c.has(3) ? c[3] : zeros(state, x.options()), x}, 2);
    c.set(joined.slice(2, x.size(2)), 1);
    if (x.numel() == 0) return c.set(x);
    const Tensor y =
        conv1d(at_least_float32(joined), at_least_float32(weight), at_least_float32(c[2]), 1, 0, dilation, x.size(1));
    c.set((activates ? silu(y) : y).to(x.dtype()));
  };
}

// [B, T, heads * width] as [B, T, heads, width] in float32.
Tensor split_heads(const char* name, const Tensor& x, const Tensor& query, int64_t heads) {
  if (x.dim() != 3 || x.sizes().slice(0, 2) != query.sizes().slice(0, 2) || x.size(2) == 0 || x.size(2) % heads != 0) {
    stop(name, " must be [B, T, ", heads, " * width] with the B and T of the query, not ", x.sizes());
  }
  return x.to(kFloat32).unflatten(2, {heads, x.size(2) / heads});
}

// For each token: S = exp(decay) S, then S += k (beta (v - S^T k))^T, and the result is scale q^T S.
class LinearAttention {
 public:
  explicit LinearAttention(Setup& node)
      : query_heads_(node.integer("q_num_heads")),
        key_heads_(node.integer("kv_num_heads")),
        value_heads_(node.integer("v_num_heads", 0)),
        scale_(node.real("scale", 0)) {
    node.integer("chunk_size", 64);  // a hint that changes no result
    const int rule = node.choice("update_rule", {"gated_delta", "gated", "delta", "linear"});
    if (node.has_input(kDecay) != (rule < 2) || node.has_input(kBeta) != (rule % 2 == 0)) {
      node.refuse("whose decay and beta do not fit its update_rule");
    }
    const bool fits = key_heads_ > 0 && query_heads_ > 0 && value_heads_ >= 0 && query_heads_ % key_heads_ == 0 &&
                      (value_heads_ == 0 || (query_heads_ == key_heads_ && value_heads_ % key_heads_ == 0));
    if (!fits) node.refuse("with ", query_heads_, ", ", key_heads_, " and ", value_heads_, " heads");
    if (value_heads_ == 0) value_heads_ = key_heads_;
  }

  void operator()(Call& c) const {
    const AutocastGuard no_autocast(kFloat32);
    const Tensor query = c[kQuery];
    const Tensor queries = split_heads("query", query, query, query_heads_);
    const int64_t width = queries.size(3);
    expect_shape("key", c[kKey], {query.size(0), query.size(1), key_heads_ * width});
    const Tensor v = split_heads("value", c[kValue], query, value_heads_).unsqueeze(3);
    // Each state gets its own copy of the queries and the key that it shares: [B, T, states, rows, width].
    const auto for_states = [&](const Tensor& x) {
      const Tensor grouped = x.unflatten(2, {key_heads_, 1, x.size(2) / key_heads_});
      return grouped.expand({-1, -1, -1, value_heads_ / key_heads_, -1, -1}).flatten(2, 3);
    };
    const Tensor q = for_states(queries) * (scale_ != 0 ? scale_ : 1 / std::sqrt(static_cast<double>(width)));
    const Tensor k = for_states(split_heads("key", c[kKey], query, key_heads_));
    const Tensor gates =
        c.has(kDecay) ? exp(split_heads("decay", c[kDecay], query, value_heads_)).unsqueeze(4) : Tensor();
    if (gates.defined() && gates.size(3) != 1)
      expect_shape("decay", c[kDecay], {q.size(0), q.size(1), value_heads_ * width});
    const Tensor rates = c.has(kBeta) ? split_heads("beta", c[kBeta], query, 1).transpose(2, 3).unsqueeze(4) : Tensor();
    if (rates.defined() && rates.size(2) != 1) expect_shape("beta", c[kBeta], {q.size(0), q.size(1), value_heads_});

    const Shape shape = {q.size(0), value_heads_, width, v.size(4)};
    expect_shape("past_state", c[kPast], shape);
    Tensor state = c.has(kPast) ? c[kPast].to(kFloat32) : zeros(shape, q.options());
    // An empty batch has no steps to take, however long it claims to be.
    const int64_t steps = q.size(0) > 0 ? q.size(1) : 0;
    std::vector<Tensor> outputs, states;
    for (int64_t t = 0; t < steps; ++t) {
      if (gates.defined()) state = state * gates.select(1, t);
      const Tensor key = k.select(1, t);
      const Tensor update =
          rates.defined() ? rates.select(1, t) * (v.select(1, t) - matmul(key, state)) : v.select(1, t);
      state = state + key.transpose(2, 3) * update;
      outputs.push_back(matmul(q.select(1, t), state).flatten(1));
      if (c.wants(2)) states.push_back(state);
    }
    const auto over_time = [&](const std::vector<Tensor>& parts, Shape part) {
      part.insert(1, q.size(1));
      return parts.empty() ? zeros(part, q.options()) : stack(parts, 1);
    };
    const DType state_type = (c.has(kPast) ? c[kPast] : query).dtype();
    c.set(over_time(outputs, {q.size(0), Shape{value_heads_, q.size(3), v.size(4)}.numel()}).to(query.dtype()));
    c.set(state.to(state_type), 1);
    if (c.wants(2)) c.set(over_time(states, shape).to(state_type), 2);
  }

 private:
  enum Input : uint8_t { kQuery, kKey, kValue, kPast, kDecay, kBeta };

  int64_t query_heads_;
  int64_t key_heads_;
  int64_t value_heads_;
  float scale_;
};

Run prepare_linear_attention(Setup& node) { return LinearAttention(node); }

}  // namespace

WICK_ONNX_OPERATOR(CausalConvWithState, 27, {2, 4, 2}, prepare_causal_conv);
WICK_ONNX_OPERATOR(LinearAttention, 27, {3, 6, 3}, prepare_linear_attention);

}  // namespace wick::onnx
