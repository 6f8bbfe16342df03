// MultiheadAttention: wick's fused op, or the composed form when the weights are wanted.
#include <cmath>

#include "bindings/torch/nn/layer.h"
#include "nn/attention_mask.h"
#include "torch/nn/modules/transformerlayer.h"
#include "wick/nn/init.h"

namespace torch::nn {
namespace {

constexpr const char* kWhere = "MultiheadAttention";

// A query that sees no key gets weights of zero, as in the fused op. Its softmax would be NaN, and so would every
// gradient behind it, so its mask is lifted first.
Tensor masked_softmax(const Tensor& scores, const Tensor& mask) {
  const Tensor is_blind = wick::all(mask == -HUGE_VAL, -1, true);
  return wick::masked_fill(wick::softmax(scores + wick::masked_fill(mask, is_blind, 0), -1), is_blind, 0);
}

}  // namespace

MultiheadAttentionImpl::MultiheadAttentionImpl(int64_t embed_dim, int64_t num_heads)
    : MultiheadAttentionImpl(MultiheadAttentionOptions(embed_dim, num_heads)) {}

MultiheadAttentionImpl::MultiheadAttentionImpl(const MultiheadAttentionOptions& given)
    : Cloneable("torch::nn::MultiheadAttention"), options(given) {
  MultiheadAttentionImpl::reset();
}

void MultiheadAttentionImpl::reset() {
  const int64_t width = options.embed_dim();
  const int64_t heads = options.num_heads();
  if (width < 1 || heads < 1 || width % heads != 0) {
    fail(kWhere, "the width ", width, " must be a positive multiple of the number of heads, ", heads);
  }
  wick::check_probability(kWhere, "dropout", options.dropout());
  head_dim = width / heads;
  const auto add = [&](const char* name, bool wanted, const wick::Shape& shape) {
    return register_parameter(name, wanted ? wick::empty(shape) : Tensor());
  };
  const bool packed = options.kdim() == width && options.vdim() == width;
  in_proj_weight = add("in_proj_weight", packed, {wick::Shape{3, width}.numel(), width});
  q_proj_weight = add("q_proj_weight", !packed, {width, width});
  k_proj_weight = add("k_proj_weight", !packed, {width, options.kdim()});
  v_proj_weight = add("v_proj_weight", !packed, {width, options.vdim()});
  in_proj_bias = add("in_proj_bias", options.bias(), 3 * width);
  bias_k = add("bias_k", options.add_bias_kv(), {1, 1, width});
  bias_v = add("bias_v", options.add_bias_kv(), {1, 1, width});
  out_proj = register_module("out_proj", Linear(LinearOptions(width, width).bias(options.bias())));
  _reset_parameters();
}

void MultiheadAttentionImpl::_reset_parameters() {
  for (const Tensor& weight : {in_proj_weight, q_proj_weight, k_proj_weight, v_proj_weight}) {
    if (weight.defined()) wick::nn::init::xavier_uniform_(weight);
  }
  for (const Tensor& bias : {in_proj_bias, out_proj->bias}) {
    if (bias.defined()) wick::nn::init::zeros_(bias);
  }
  for (const Tensor& extra : {bias_k, bias_v}) {
    if (extra.defined()) wick::nn::init::xavier_normal_(extra);
  }
}

std::vector<Tensor> MultiheadAttentionImpl::project(const Tensor& query, const Tensor& key, const Tensor& value) const {
  if (in_proj_weight.defined() && query.is_same(key) && key.is_same(value)) {
    return wick::linear(query, in_proj_weight, in_proj_bias).chunk(3, -1);
  }
  std::vector<Tensor> weights{q_proj_weight, k_proj_weight, v_proj_weight};
  if (in_proj_weight.defined()) weights = in_proj_weight.chunk(3);
  const std::vector<Tensor> biases = in_proj_bias.defined() ? in_proj_bias.chunk(3) : std::vector<Tensor>(3);
  return {wick::linear(query, weights[0], biases[0]), wick::linear(key, weights[1], biases[1]),
          wick::linear(value, weights[2], biases[2])};
}

std::tuple<Tensor, Tensor> MultiheadAttentionImpl::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                           const Tensor& key_padding_mask, bool need_weights,
                                                           const Tensor& attn_mask, bool average_attn_weights) {
  if (query.dim() != 3 || key.dim() != 3 || value.dim() != 3 || key.size(1) != query.size(1) ||
      key.sizes().slice(0, 2) != value.sizes().slice(0, 2)) {
    fail(kWhere, "expected a query, a key and a value [tokens, batch, width] of one batch, got ", query.sizes(), ", ",
         key.sizes(), " and ", value.sizes());
  }
  const int64_t batch = query.size(1);
  Tensor mask = wick::nn::combined_mask({.attn_mask = attn_mask, .key_padding_mask = key_padding_mask},
                                        {batch, options.num_heads(), query.size(0), key.size(0)});
  std::vector<Tensor> qkv = project(query, key, value);
  const auto append = [&](const Tensor& extra_key, const Tensor& extra_value) {
    qkv[1] = wick::cat({qkv[1], extra_key.expand({1, batch, -1})});
    qkv[2] = wick::cat({qkv[2], extra_value.expand({1, batch, -1})});
    if (mask.defined()) mask = wick::pad(mask, {0, 1});
  };
  if (bias_k.defined()) append(bias_k, bias_v);
  if (options.add_zero_attn()) {
    const Tensor nothing = wick::zeros({1, 1, options.embed_dim()}, qkv[1].options());
    append(nothing, nothing);
  }
  for (Tensor& x : qkv) x = x.unflatten(-1, {options.num_heads(), head_dim}).permute({1, 2, 0, 3});

  const double p = is_training() ? options.dropout() : 0;
  Tensor out;
  Tensor weights;
  // The fused op gives a mask no gradient.
  if (need_weights || (mask.defined() && mask.requires_grad())) {
    const Tensor scores = wick::matmul(qkv[0] / std::sqrt(static_cast<double>(head_dim)), qkv[1].transpose(2, 3));
    weights =
        wick::dropout(mask.defined() ? masked_softmax(scores, mask.to(scores.dtype())) : wick::softmax(scores, -1), p);
    out = wick::matmul(weights, qkv[2]);
  } else {
    out = wick::attention(qkv[0], qkv[1], qkv[2], {.mask = mask, .dropout = p});
  }
  out = out_proj(out.permute({2, 0, 1, 3}).flatten(2));
  if (!need_weights) return {out, Tensor()};
  return {out, average_attn_weights ? wick::mean(weights, 1) : weights};
}

}  // namespace torch::nn
