// MultiheadAttention: projections, heads, masks and the cache around the fused attention op.
#include <cmath>

#include "nn/steps.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "wick/modes.h"
#include "wick/nn/init.h"
#include "wick/nn/transformer.h"

namespace wick::nn {
namespace {

constexpr const char* kWhere = "MultiheadAttention";

constexpr const char* kBatchFirst = "; is batch_first as it should be?";

std::shared_ptr<Layer> output_projection(int64_t embed_dim, bool bias) {
  auto layer = std::make_shared<Linear>(embed_dim, embed_dim, LinearOptions{.bias = bias});
  if (bias) init::zeros_(layer->bias);
  return layer;
}

AttentionWeights with_packed(AttentionWeights weights, const Tensor& packed) {
  weights.in_proj_weight = packed;
  return weights;
}

// What the fused op multiplies the values by, and never stores. As there, a query that sees no key gets zeros.
Tensor weights_of(const Tensor& q, const Tensor& k, const AttentionOptions& options) {
  Tensor scores = matmul(q, k.transpose(2, 3)) / std::sqrt(static_cast<double>(q.size(3)));
  if (scores.numel() == 0) return scores;
  if (options.mask.defined()) scores = scores + options.mask.to(scores.dtype());
  if (options.causal != Causal::kNone) {
    const int64_t diagonal = options.causal == Causal::kTopLeft ? 0 : k.size(2) - q.size(2);
    scores = where(tril(ones({q.size(2), k.size(2)}, q.options().dtype(kBool)), diagonal), scores, -HUGE_VAL);
  }
  const Tensor blind = (scores == -HUGE_VAL).all(-1, true);
  return where(blind, 0.0, softmax(where(blind, 0.0, scores), -1));
}

// To [tokens, heads, head size] if packed, and else to [batch, heads, tokens, head size].
Tensor split_heads(const Tensor& x, int64_t count, bool packed, bool batch_first) {
  const Tensor heads = x.unflatten(-1, {count, x.size(-1) / count});
  if (packed) return heads.flatten(0, -3);
  if (x.dim() == 2) return heads.transpose(0, 1).unsqueeze(0);
  return batch_first ? heads.transpose(1, 2) : heads.permute({1, 2, 0, 3});
}

// One more token [1, 1, width] for each sequence of [batch, heads, tokens, head size].
Tensor with_token(const Tensor& x, const Tensor& token) {
  return cat({x, token.to(x.dtype()).reshape({1, x.size(1), 1, x.size(3)}).expand({x.size(0), -1, -1, -1})}, 2);
}

// Both masks as one that is added to scores of the shape [batch, heads, queries, keys]. Undefined if there is none.
Tensor combined_mask(const AttentionContext& context, const Shape& scores) {
  const auto additive = [](const Tensor& mask) {
    if (mask.is_floating_point()) return mask;
    if (mask.dtype() != kBool) fail(kWhere, "a mask must be bool or floating point, got ", mask.dtype());
    return where(mask, -HUGE_VAL, 0.0);
  };
  Tensor result;
  if (const Tensor& mask = context.attn_mask; mask.defined()) {
    if (mask.sizes() != scores.slice(2) && mask.sizes() != Shape{scores[0] * scores[1], scores[2], scores[3]}) {
      fail(kWhere, "attn_mask ", mask.sizes(), " does not match [batch, heads, queries, keys] = ", scores, kBatchFirst);
    }
    result = additive(mask.dim() == 2 ? mask : mask.reshape(scores));
  }
  if (const Tensor& mask = context.key_padding_mask; mask.defined()) {
    if (mask.sizes() != Shape{scores[0], scores[3]} && (scores[0] != 1 || mask.sizes() != Shape(scores[3]))) {
      fail(kWhere, "key_padding_mask ", mask.sizes(), " does not match [batch, heads, queries, keys] = ", scores,
           kBatchFirst);
    }
    const Tensor padding = additive(mask).reshape({scores[0], 1, 1, scores[3]});
    result = result.defined() ? result + padding : padding;
  }
  return result;
}

}  // namespace

AttentionWeights new_attention_weights(int64_t embed_dim, int64_t heads, const MultiheadAttentionOptions& options) {
  if (embed_dim < 1 || heads < 1 || embed_dim % heads != 0) {
    fail(kWhere, "the width ", embed_dim, " must be a positive multiple of the number of heads, ", heads);
  }
  const int64_t kdim = options.kdim.value_or(embed_dim);
  const int64_t vdim = options.vdim.value_or(embed_dim);
  const int64_t rows = Shape{3, embed_dim}.numel();
  const bool packed = kdim == embed_dim && vdim == embed_dim;
  const auto make = [](bool wanted, const Shape& shape) { return wanted ? empty(shape).requires_grad_() : Tensor(); };
  check_probability(kWhere, "dropout", options.dropout);
  return {make(packed, {rows, embed_dim}),
          make(!packed, {embed_dim, embed_dim}),
          make(!packed, {embed_dim, kdim}),
          make(!packed, {embed_dim, vdim}),
          make(options.bias, rows),
          make(options.add_bias_kv, {1, 1, embed_dim}),
          make(options.add_bias_kv, {1, 1, embed_dim})};
}

detail::Entries named_attention_weights(const AttentionWeights& weights) {
  const auto& [packed, q, k, v, bias, bias_k, bias_v] = weights;
  detail::Entries all{{"in_proj_weight", packed}, {"q_proj_weight", q}, {"k_proj_weight", k}, {"v_proj_weight", v},
                      {"in_proj_bias", bias},     {"bias_k", bias_k},   {"bias_v", bias_v}};
  std::erase_if(all, [](const auto& entry) { return !entry.second.defined(); });
  return all;
}

const AttentionWeights& draw_attention_weights(const AttentionWeights& weights) {
  for (const auto& [name, x] : named_attention_weights(weights)) {
    x.dim() == 1 ? init::zeros_(x) : x.dim() == 2 ? init::xavier_uniform_(x) : init::xavier_normal_(x);
  }
  return weights;
}

// In braces, the arguments draw their values in order.
MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads, const MultiheadAttentionOptions& options)
    : MultiheadAttention{draw_attention_weights(new_attention_weights(embed_dim, num_heads, options)),
                         output_projection(embed_dim, options.bias), num_heads, options} {}

MultiheadAttention::MultiheadAttention(const AttentionWeights& shared, std::shared_ptr<Layer> projection,
                                       int64_t num_heads, const MultiheadAttentionOptions& options)
    : in_proj_weight(shared.in_proj_weight),
      in_proj_bias(shared.in_proj_bias),
      out_proj(add("out_proj", std::move(projection))),
      weights_(shared),
      heads_(num_heads),
      options_(options) {
  for (const auto& [name, x] : named_attention_weights(shared)) register_parameter(name, x, x.requires_grad());
}

MultiheadAttention::MultiheadAttention(const MultiheadAttention& original, const Tensor& packed_weight)
    : MultiheadAttention(with_packed(original.weights_, packed_weight),
                         std::static_pointer_cast<Layer>(original.get_submodule("out_proj")), original.heads_,
                         original.options_) {}

// Projects input i with third i of the weight. Neighbours that are the same tensor share one wider product.
std::vector<Tensor> project_inputs(const AttentionWeights& weights, const std::vector<Tensor>& inputs) {
  const bool packed = weights.in_proj_weight.defined();
  const int64_t width = (packed ? weights.in_proj_weight : weights.q_proj_weight).size(1);
  std::vector<Tensor> distinct;
  std::vector<int64_t> rows;
  for (const Tensor& x : inputs) {
    if (!packed || distinct.empty() || !x.is_same(distinct.back())) {
      distinct.push_back(x);
      rows.push_back(0);
    }
    rows.back() += width;
  }
  const auto parts = [&](const Tensor& whole) {
    return whole.defined() && rows.size() > 1 ? whole.split_with_sizes(rows) : std::vector<Tensor>(rows.size(), whole);
  };
  const std::vector<Tensor> matrices =
      packed ? parts(weights.in_proj_weight)
             : std::vector{weights.q_proj_weight, weights.k_proj_weight, weights.v_proj_weight};
  const std::vector<Tensor> biases = parts(weights.in_proj_bias);

  std::vector<Tensor> results;
  for (size_t i = 0; i < distinct.size() && distinct[i].defined(); ++i) {
    const Tensor y = linear(distinct[i], matrices[i], biases[i]);
    for (const Tensor& piece : rows[i] == width ? std::vector<Tensor>(1, y) : y.split(width, -1))
      results.push_back(piece);
  }
  return results;
}

std::pair<Tensor, Tensor> detail::AttentionCall::run(const Tensor& query, const Tensor& key, const Tensor& value,
                                                     const AttentionContext& context) const {
  const bool packed = context.queries.defined();
  KeyValueCache* cache = context.cache;
  const bool appends = cache != nullptr && cache->mode_ == KeyValueCache::Mode::kAppend;
  const auto check = [&](const Tensor& x, const Tensor& own_weight) {
    if (!x.defined()) fail(kWhere, "an input is undefined");
    const int64_t width = (own_weight.defined() ? own_weight : weights.in_proj_weight).size(1);
    if (x.dim() < 2 || x.size(-1) != width || (!packed && (x.dim() > 3 || x.dim() != query.dim()))) {
      fail(kWhere, "expected sequences of width ", width, packed ? "" : ", all in 2 or all in 3 dimensions", ", got ",
           x.sizes());
    }
  };
  check(query, weights.q_proj_weight);
  check(key, weights.k_proj_weight);
  check(value, weights.v_proj_weight);
  if ((weights.bias_k.defined() || options.add_zero_attn) && (packed || context.is_causal)) {
    fail(kWhere, "add_bias_kv and add_zero_attn take neither packed sequences nor is_causal");
  }
  if (!packed && context.keys.defined()) fail(kWhere, "packed keys need packed queries");
  if (packed && (context.attn_mask.defined() || context.key_padding_mask.defined() || appends)) {
    fail(kWhere, "packed sequences take no mask and no growing cache");
  }
  if (packed && (need_weights || context.weights != nullptr)) fail(kWhere, "packed sequences give no weights");
  if (cache != nullptr && is_grad_enabled()) fail(kWhere, "a cache can be used only with gradients off");

  const bool reuses = cache != nullptr && !appends && cache->keys_.defined();
  std::vector<Tensor> qkv = project({query, reuses ? Tensor() : key, reuses ? Tensor() : value});
  for (Tensor& x : qkv) x = split_heads(x, heads, packed, options.batch_first);
  if (cache != nullptr) {
    const int64_t token_dim = packed ? 0 : 2;
    if (!reuses) cache->append(qkv[1], qkv[2], token_dim);
    qkv = {qkv[0], cache->keys_.narrow(token_dim, 0, cache->length_),
           cache->values_.narrow(token_dim, 0, cache->length_)};
  }

  const Tensor& q = qkv[0];
  Tensor& k = qkv[1];
  Tensor& v = qkv[2];
  AttentionOptions how{.dropout = training ? options.dropout : 0};
  if (context.is_causal) how.causal = appends ? Causal::kBottomRight : Causal::kTopLeft;
  if (packed) {
    const Packing& keys = context.keys.defined() ? context.keys : context.queries;
    return {packed_attention(q, k, v, context.queries, keys, how).reshape(query.sizes()), Tensor()};
  }
  how.mask = combined_mask(context, {q.size(0), heads, q.size(2), k.size(2)});
  const Tensor zero = options.add_zero_attn ? zeros(query.size(-1), q.options()) : Tensor();
  for (const auto& [extra_key, extra_value] : {std::pair(weights.bias_k, weights.bias_v), std::pair(zero, zero)}) {
    if (!extra_key.defined()) continue;
    k = with_token(k, extra_key);
    v = with_token(v, extra_value);
    if (how.mask.defined()) how.mask = pad(how.mask, {0, 1});
  }
  if (context.weights != nullptr && !is_recomputing()) {
    const NoGradGuard no_grad;
    const AutocastGuard no_autocast(kFloat32);
    const DType dtype = promote_types(q.dtype(), kFloat32);
    context.weights->push_back(weights_of(q.to(dtype), k.to(dtype), how));
  }
  // The fused op gives a mask no gradient.
  const bool composed = need_weights || (how.mask.defined() && how.mask.requires_grad());
  if (composed && (k.sizes() != v.sizes() || k.size(0) != q.size(0))) {
    fail(kWhere, "the query ", query.sizes(), ", the key ", key.sizes(), " and the value ", value.sizes(),
         " do not match", kBatchFirst);
  }
  const Tensor shares = composed ? dropout(weights_of(q, k, how), how.dropout) : Tensor();
  const Tensor out = composed ? matmul(shares, v) : attention(q, k, v, how);
  return {(options.batch_first ? out.transpose(1, 2) : out.permute({2, 0, 1, 3})).reshape(query.sizes()), shares};
}

std::vector<Tensor> MultiheadAttention::project(const std::vector<Tensor>& inputs) {
  return project_inputs(weights_, inputs);
}

detail::AttentionCall MultiheadAttention::call(bool need_weights) {
  return {weights_,      heads_,       options_,
          is_training(), need_weights, [this](const auto& inputs) { return project(inputs); }};
}

Tensor MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const AttentionContext& context, const Epilogue& epilogue) {
  return out_proj->forward_with(call(false).run(query, key, value, context).first, epilogue);
}

std::pair<Tensor, Tensor> MultiheadAttention::forward_with_weights(const Tensor& query, const Tensor& key,
                                                                   const Tensor& value,
                                                                   const AttentionContext& context) {
  const auto [heads, weights] = call(true).run(query, key, value, context);
  return {out_proj(heads), weights};
}

}  // namespace wick::nn
