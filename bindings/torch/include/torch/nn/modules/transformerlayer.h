// Multi-head attention and the layers of a transformer. Sequences are [tokens, batch, width].
//
// A floating-point mask is added to the scores, and a bool one is true where attention is not allowed.
#pragma once

#include <functional>

#include "torch/detail/layer.h"
#include "torch/nn/modules/dropout.h"
#include "torch/nn/modules/linear.h"
#include "torch/nn/modules/normalization.h"
#include "wick/nn/transformer.h"

namespace torch::nn {

/// The width of a token, and the number of heads, which must divide it.
struct MultiheadAttentionOptions {
  MultiheadAttentionOptions(int64_t embed_dim, int64_t num_heads)
      : embed_dim_(embed_dim), num_heads_(num_heads), kdim_(embed_dim), vdim_(embed_dim) {}
  TORCH_ARG(int64_t, embed_dim);
  TORCH_ARG(int64_t, num_heads);
  TORCH_ARG(double, dropout) = 0;
  TORCH_ARG(bool, bias) = true;
  TORCH_ARG(bool, add_bias_kv) = false;    ///< Whether a learned key and value follow the given ones.
  TORCH_ARG(bool, add_zero_attn) = false;  ///< Whether a key and a value of zeros do.
  TORCH_ARG(int64_t, kdim);
  TORCH_ARG(int64_t, vdim);
};

/// Attention with learned projections before and after.
class MultiheadAttentionImpl : public Cloneable<MultiheadAttentionImpl>, public wick::nn::AttentionWeights {
 public:
  MultiheadAttentionImpl(int64_t embed_dim, int64_t num_heads)
      : MultiheadAttentionImpl(MultiheadAttentionOptions(embed_dim, num_heads)) {}
  explicit MultiheadAttentionImpl(const MultiheadAttentionOptions& given);

  void reset() override;
  void _reset_parameters();
  /// The output and the weights, [batch, queries, keys] or for each head. Without `need_weights` those are undefined
  /// and never exist, which is faster.
  std::tuple<Tensor, Tensor> forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                     const Tensor& key_padding_mask = {}, bool need_weights = true,
                                     const Tensor& attn_mask = {}, bool average_attn_weights = true);
  WICK_TORCH_REPLACEABLE_BY(wick::nn::MultiheadAttention)

  MultiheadAttentionOptions options;
  Linear out_proj = nullptr;
  int64_t head_dim = 0;

 protected:
  FORWARD_HAS_DEFAULT_ARGS({3, AnyValue(Tensor())}, {4, AnyValue(true)}, {5, AnyValue(Tensor())}, {6, AnyValue(true)})
};
TORCH_MODULE(MultiheadAttention);

using activation_t = std::variant<enumtype::kReLU, enumtype::kGELU, std::function<Tensor(const Tensor&)>>;

/// The width of a token, the number of heads, and the feed-forward block.
struct TransformerEncoderLayerOptions {
  TransformerEncoderLayerOptions(int64_t d_model, int64_t nhead) : d_model_(d_model), nhead_(nhead) {}
  TORCH_ARG(int64_t, d_model);
  TORCH_ARG(int64_t, nhead);
  TORCH_ARG(int64_t, dim_feedforward) = 2048;
  TORCH_ARG(double, dropout) = 0.1;
  TORCH_ARG(activation_t, activation) = kReLU;
};
using TransformerDecoderLayerOptions = TransformerEncoderLayerOptions;

/// The children of both kinds of layer. Those of the block in the middle are empty in an encoder's.
template <class Derived>
class TransformerLayerBase : public Cloneable<Derived> {
 public:
  TransformerLayerBase(int64_t d_model, int64_t nhead)
      : TransformerLayerBase(TransformerEncoderLayerOptions(d_model, nhead)) {}
  explicit TransformerLayerBase(TransformerEncoderLayerOptions given) : options(std::move(given)) {
    TransformerLayerBase::reset();
  }

  void reset() override;
  void reset_parameters();

  TransformerEncoderLayerOptions options;
  MultiheadAttention self_attn = nullptr, multihead_attn = nullptr;
  Linear linear1 = nullptr, linear2 = nullptr;
  LayerNorm norm1 = nullptr, norm2 = nullptr, norm3 = nullptr;
  Dropout dropout = nullptr, dropout1 = nullptr, dropout2 = nullptr, dropout3 = nullptr;
};

/// Self-attention and a feed-forward block, each with a residual connection and then a norm.
class TransformerEncoderLayerImpl : public TransformerLayerBase<TransformerEncoderLayerImpl> {
 public:
  using TransformerLayerBase::TransformerLayerBase;
  Tensor forward(const Tensor& src, const Tensor& src_mask = {}, const Tensor& src_key_padding_mask = {});

 protected:
  FORWARD_HAS_DEFAULT_ARGS({1, AnyValue(Tensor())}, {2, AnyValue(Tensor())})
};
TORCH_MODULE(TransformerEncoderLayer);

/// The same with attention over an encoder's output, `memory`, between the two.
class TransformerDecoderLayerImpl : public TransformerLayerBase<TransformerDecoderLayerImpl> {
 public:
  using TransformerLayerBase::TransformerLayerBase;
  Tensor forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask = {}, const Tensor& memory_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {});

 protected:
  FORWARD_HAS_DEFAULT_ARGS({2, AnyValue(Tensor())}, {3, AnyValue(Tensor())}, {4, AnyValue(Tensor())},
                           {5, AnyValue(Tensor())})
};
TORCH_MODULE(TransformerDecoderLayer);

}  // namespace torch::nn
