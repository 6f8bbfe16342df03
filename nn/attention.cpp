// MultiheadAttention: projections, heads, masks and the cache around the fused attention op.
#include <cmath>

#include "nn/attention_mask.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "runtime/tensor_impl.h"
#include "wick/modes.h"
#include "wick/nn/init.h"
#include "wick/nn/transformer.h"

namespace wick::nn {
namespace {

constexpr const char* kWhere = "MultiheadAttention";

constexpr const char* kBatchFirst = "; is batch_first as it should be?";

int64_t checked_width(int64_t embed_dim, int64_t heads) {
  if (embed_dim < 1 || heads < 1 || embed_dim % heads != 0) {
    fail(kWhere, "the width ", embed_dim, " must be a positive multiple of the number of heads, ", heads);
  }
  return embed_dim;
}

Linear output_projection(int64_t embed_dim, bool bias) {
  Linear layer(embed_dim, embed_dim, {.bias = bias});
  if (bias) init::zeros_(layer.bias);
  return layer;
}

// What the fused op multiplies the values by, and never stores.
Tensor weights_of(const Tensor& q, const Tensor& k, const AttentionOptions& options) {
  const NoGradGuard no_grad;
  const AutocastGuard no_autocast(kFloat32);
  const DType dtype = promote_types(q.dtype(), kFloat32);
  Tensor scores = matmul(q.to(dtype), k.to(dtype).transpose(2, 3)) / std::sqrt(static_cast<double>(q.size(3)));
  if (scores.numel() == 0) return scores;
  if (options.mask.defined()) scores = scores + options.mask.to(dtype);
  if (options.causal != Causal::kNone) {
    const int64_t diagonal = options.causal == Causal::kTopLeft ? 0 : k.size(2) - q.size(2);
    scores = where(tril(ones({q.size(2), k.size(2)}, q.options().dtype(kBool)), diagonal), scores, -HUGE_VAL);
  }
  const Tensor blind = (scores == -HUGE_VAL).all(-1, true);
  return where(blind, 0.0, softmax(where(blind, 0.0, scores), -1));
}

}  // namespace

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

// Room doubles, so that a step copies only its own keys on average. Copies of a cache share their memory until one of
// them adds to it.
void KeyValueCache::append(const Tensor& keys, const Tensor& values, int64_t token_dim) {
  const int64_t added = keys.size(token_dim);
  const auto extend = [&](Tensor& held, const Tensor& more) {
    if (!held.defined()) {
      held = more.clone();
      return;
    }
    Shape shape = more.sizes();
    shape[token_dim] = held.size(token_dim);
    if (shape != held.sizes()) fail("KeyValueCache", "cannot add ", more.sizes(), " to ", held.sizes());
    if (length_ + added > shape[token_dim] || !is_exclusive(held)) {
      shape[token_dim] = 2 * (length_ + added);
      const Tensor larger = empty(shape, held.options());
      larger.narrow(token_dim, 0, length_).copy_(held.narrow(token_dim, 0, length_));
      held = larger;
    }
    held.narrow(token_dim, length_, added).copy_(more);
  };
  extend(keys_, keys);
  extend(values_, values);
  length_ += added;
}

int64_t KeyValueCache::bytes_per_position() const {
  return length_ == 0 ? 0 : (keys_.numel() + values_.numel()) / keys_.size(-2) * element_size(keys_.dtype());
}

std::pair<Tensor, Tensor> KeyValueCache::extend(const Tensor& keys, const Tensor& values) {
  if (!keys.defined() || !values.defined() || keys.dim() < 2 || values.dim() != keys.dim() ||
      keys.size(-2) != values.size(-2)) {
    fail("KeyValueCache", "expected as many keys as values, both [..., tokens, head size]");
  }
  if (is_grad_enabled()) fail("KeyValueCache", "a cache can be used only with gradients off");
  append(keys, values, keys.dim() - 2);
  return {keys_.narrow(-2, 0, length_), values_.narrow(-2, 0, length_)};
}

void KeyValueCache::select(const Tensor& indices) {
  if (!keys_.defined()) return;
  if (keys_.dim() != 4) fail("KeyValueCache", "packed sequences cannot be selected");
  const Tensor keys = index_select(keys_, 0, indices);
  values_ = index_select(values_, 0, indices);
  keys_ = keys;
}

MultiheadAttention::MultiheadAttention(int64_t embed_dim, int64_t num_heads, const MultiheadAttentionOptions& options)
    : in_proj_weight(register_parameter(
          "in_proj_weight",
          init::xavier_uniform_(empty({3, checked_width(embed_dim, num_heads), embed_dim}).flatten(0, 1)))),
      in_proj_bias(register_parameter("in_proj_bias", options.bias ? zeros(3 * embed_dim) : Tensor())),
      out_proj(add("out_proj", output_projection(embed_dim, options.bias))),
      heads_(num_heads),
      options_(options) {
  check_probability(kWhere, "dropout", options.dropout);
}

MultiheadAttention::MultiheadAttention(const MultiheadAttention& original, const Tensor& packed_weight)
    : in_proj_weight(register_parameter("in_proj_weight", packed_weight, packed_weight.requires_grad())),
      in_proj_bias(register_parameter("in_proj_bias", original.in_proj_bias,
                                      original.in_proj_bias.defined() && original.in_proj_bias.requires_grad())),
      out_proj(add("out_proj", std::static_pointer_cast<Layer>(original.get_submodule("out_proj")))),
      heads_(original.heads_),
      options_(original.options_) {}

// Projects input i with third i of the weight. Neighbours that are the same tensor share one wider product.
std::vector<Tensor> MultiheadAttention::project(const std::vector<Tensor>& inputs) {
  const int64_t width = in_proj_weight.size(1);
  std::vector<Tensor> distinct;
  std::vector<int64_t> rows;
  for (const Tensor& x : inputs) {
    if (distinct.empty() || !x.is_same(distinct.back())) {
      distinct.push_back(x);
      rows.push_back(0);
    }
    rows.back() += width;
  }
  const auto parts = [&](const Tensor& whole) {
    return whole.defined() && rows.size() > 1 ? whole.split_with_sizes(rows) : std::vector<Tensor>(rows.size(), whole);
  };
  const std::vector<Tensor> weights = parts(in_proj_weight);
  const std::vector<Tensor> biases = parts(in_proj_bias);

  std::vector<Tensor> results;
  for (size_t i = 0; i < distinct.size() && distinct[i].defined(); ++i) {
    const Tensor y = linear(distinct[i], weights[i], biases[i]);
    for (const Tensor& piece : rows[i] == width ? std::vector<Tensor>(1, y) : y.split(width, -1))
      results.push_back(piece);
  }
  return results;
}

// To [tokens, heads, head size] if packed, and else to [batch, heads, tokens, head size].
Tensor MultiheadAttention::split_heads(const Tensor& x, bool packed) const {
  const Tensor heads = x.unflatten(-1, {heads_, x.size(-1) / heads_});
  if (packed) return heads.flatten(0, -3);
  if (x.dim() == 2) return heads.transpose(0, 1).unsqueeze(0);
  return options_.batch_first ? heads.transpose(1, 2) : heads.permute({1, 2, 0, 3});
}

Tensor MultiheadAttention::join_heads(const Tensor& x, const Tensor& query, bool packed) const {
  if (packed) return x.reshape(query.sizes());
  return (options_.batch_first ? x.transpose(1, 2) : x.permute({2, 0, 1, 3})).reshape(query.sizes());
}

Tensor MultiheadAttention::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                   const AttentionContext& context, const Epilogue& epilogue) {
  const bool packed = context.queries.defined();
  KeyValueCache* cache = context.cache;
  const bool appends = cache != nullptr && cache->mode_ == KeyValueCache::Mode::kAppend;
  for (const Tensor& x : {query, key, value}) {
    if (!x.defined()) fail(kWhere, "an input is undefined");
    if (x.dim() < 2 || x.size(-1) != in_proj_weight.size(1) || (!packed && (x.dim() > 3 || x.dim() != query.dim()))) {
      fail(kWhere, "expected sequences of width ", in_proj_weight.size(1),
           packed ? "" : ", all in 2 or all in 3 dimensions", ", got ", x.sizes());
    }
  }
  if (!packed && context.keys.defined()) fail(kWhere, "packed keys need packed queries");
  if (packed && (context.attn_mask.defined() || context.key_padding_mask.defined() || appends)) {
    fail(kWhere, "packed sequences take no mask and no growing cache");
  }
  if (packed && context.weights != nullptr) fail(kWhere, "packed sequences give no weights");
  if (cache != nullptr && is_grad_enabled()) fail(kWhere, "a cache can be used only with gradients off");

  const bool reuses = cache != nullptr && !appends && cache->keys_.defined();
  std::vector<Tensor> qkv = project({query, reuses ? Tensor() : key, reuses ? Tensor() : value});
  for (Tensor& x : qkv) x = split_heads(x, packed);
  if (cache != nullptr) {
    const int64_t token_dim = packed ? 0 : 2;
    if (!reuses) cache->append(qkv[1], qkv[2], token_dim);
    qkv = {qkv[0], cache->keys_.narrow(token_dim, 0, cache->length_),
           cache->values_.narrow(token_dim, 0, cache->length_)};
  }

  const Tensor& q = qkv[0];
  AttentionOptions options{.dropout = is_training() ? options_.dropout : 0};
  if (context.is_causal) options.causal = appends ? Causal::kBottomRight : Causal::kTopLeft;
  if (!packed) options.mask = combined_mask(context, {q.size(0), heads_, q.size(2), qkv[1].size(2)});
  const Packing& keys = context.keys.defined() ? context.keys : context.queries;
  const Tensor out = packed ? packed_attention(q, qkv[1], qkv[2], context.queries, keys, options)
                            : attention(q, qkv[1], qkv[2], options);
  if (context.weights != nullptr && !is_recomputing()) context.weights->push_back(weights_of(q, qkv[1], options));
  return out_proj->forward_with(join_heads(out, query, packed), epilogue);
}

}  // namespace wick::nn
