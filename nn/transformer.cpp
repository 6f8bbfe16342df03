// Transformer layers and stacks. Activations, dropout and residual sums ride on the projections as epilogues.
#include "wick/nn/transformer.h"

#include <typeinfo>

#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "runtime/ops/feed_forward.h"
#include "wick/autograd.h"

namespace wick::nn {
namespace {

MultiheadAttention make_attention(int64_t width, int64_t heads, const TransformerLayerOptions& options) {
  return {width, heads, {.dropout = options.dropout, .bias = options.bias, .batch_first = options.batch_first}};
}

LayerNorm make_norm(int64_t width, const TransformerLayerOptions& options) {
  return LayerNorm(width, {.eps = options.layer_norm_eps, .bias = options.bias});
}

// A subclass or an adapter may compute something else.
bool is_plain(const Layer& layer) { return typeid(layer) == typeid(Linear); }

// The blocks of a layer. Each computes x + dropout(block(x)), with a norm before the block or after the sum.
class Blocks {
 public:
  Blocks(const TransformerLayerOptions& options, bool training)
      : options_(options), is_training_(training), dropout_(training ? options.dropout : 0) {}

  // Without a memory it is self-attention.
  Tensor attend(const Tensor& x, Layer& norm, MultiheadAttention& attention, const Tensor* memory,
                const AttentionContext& context) const {
    const Tensor query = before(norm, x);
    const Tensor& source = memory != nullptr ? *memory : query;
    return after(norm, attention.forward(query, source, source, context, {.dropout = dropout_, .residual = x}));
  }

  Tensor feed_forward(const Tensor& x, Layer& norm, Layer& widen, Layer& narrow) const {
    // Only while training: skipping depends on the values of the other rows, which at inference may be a stranger's.
    if (is_training_ && options_.activation == Activation::kRelu && x.device() == kCPU && is_plain(widen) &&
        is_plain(narrow)) {
      const auto& first = static_cast<const Linear&>(widen);
      const auto& second = static_cast<const Linear&>(narrow);
      return after(norm, relu_feed_forward(before(norm, x), {first.weight, first.bias}, {second.weight, second.bias},
                                           dropout_, x));
    }
    const Tensor hidden = widen.forward_with(before(norm, x), {.activation = options_.activation, .dropout = dropout_});
    return after(norm, narrow.forward_with(hidden, {.dropout = dropout_, .residual = x}));
  }

 private:
  Tensor before(Layer& norm, const Tensor& x) const { return options_.norm_first ? norm(x) : x; }
  Tensor after(Layer& norm, const Tensor& x) const { return options_.norm_first ? x : norm(x); }

  const TransformerLayerOptions& options_;
  bool is_training_;
  double dropout_;
};

template <class LayerType>
ModuleList<LayerType> identical_layers(int64_t width, int64_t heads, const TransformerOptions& options) {
  if (options.num_layers < 1) fail("Transformer", "expected at least one layer, got ", options.num_layers);
  ModuleList<LayerType> layers;
  for (int64_t i = 0; i < options.num_layers; ++i) {
    layers.push_back(LayerType(width, heads, options.layer));
    if (i > 0) layers[i].load_state_dict(layers[0].state_dict());
  }
  return layers;
}

// One cache for each layer, made on first use.
KeyValueCache* cache_of(std::vector<KeyValueCache>* caches, size_t layer, KeyValueCache::Mode mode) {
  if (caches == nullptr) return nullptr;
  if (caches->size() == layer) caches->emplace_back(mode);
  return &(*caches)[layer];
}

void refuse_single_cache(const AttentionContext& context) {
  if (context.cache != nullptr) fail("Transformer", "a stack needs a cache for each layer, not one in its context");
}

}  // namespace

TransformerEncoderLayer::TransformerEncoderLayer(int64_t d_model, int64_t nhead, const TransformerLayerOptions& options)
    : self_attn(add("self_attn", make_attention(d_model, nhead, options))),
      linear1(add("linear1", Linear(d_model, options.dim_feedforward, {.bias = options.bias}))),
      linear2(add("linear2", Linear(options.dim_feedforward, d_model, {.bias = options.bias}))),
      norm1(add("norm1", make_norm(d_model, options))),
      norm2(add("norm2", make_norm(d_model, options))),
      options_(options) {}

Tensor TransformerEncoderLayer::forward(const Tensor& src, const AttentionContext& context) {
  const Blocks blocks(options_, is_training());
  return blocks.feed_forward(blocks.attend(src, *norm1, *self_attn, nullptr, context), *norm2, *linear1, *linear2);
}

TransformerDecoderLayer::TransformerDecoderLayer(int64_t d_model, int64_t nhead, const TransformerLayerOptions& options)
    : self_attn(add("self_attn", make_attention(d_model, nhead, options))),
      multihead_attn(add("multihead_attn", make_attention(d_model, nhead, options))),
      linear1(add("linear1", Linear(d_model, options.dim_feedforward, {.bias = options.bias}))),
      linear2(add("linear2", Linear(options.dim_feedforward, d_model, {.bias = options.bias}))),
      norm1(add("norm1", make_norm(d_model, options))),
      norm2(add("norm2", make_norm(d_model, options))),
      norm3(add("norm3", make_norm(d_model, options))),
      options_(options) {}

Tensor TransformerDecoderLayer::forward(const Tensor& tgt, const Tensor& memory, const AttentionContext& self,
                                        const AttentionContext& cross) {
  const Blocks blocks(options_, is_training());
  Tensor x = blocks.attend(tgt, *norm1, *self_attn, nullptr, self);
  x = blocks.attend(x, *norm2, *multihead_attn, &memory, cross);
  return blocks.feed_forward(x, *norm3, *linear1, *linear2);
}

TransformerEncoder::TransformerEncoder(int64_t d_model, int64_t nhead, const TransformerOptions& options)
    : layers(add("layers", identical_layers<TransformerEncoderLayer>(d_model, nhead, options))),
      norm(options.final_norm ? add("norm", make_norm(d_model, options.layer)) : Slot<Layer>()) {}

Tensor TransformerEncoder::forward(const Tensor& src, AttentionContext context, std::vector<KeyValueCache>* caches) {
  refuse_single_cache(context);
  Tensor x = src;
  for (size_t i = 0; i < layers->size(); ++i) {
    context.cache = cache_of(caches, i, KeyValueCache::Mode::kAppend);
    TransformerEncoderLayer& layer = (*layers)[i];
    x = checkpoints_blocks()
            ? autograd::checkpoint([&layer, context](const Tensor& input) { return layer.forward(input, context); }, x)
            : layer.forward(x, context);
  }
  return norm ? norm(x) : x;
}

TransformerDecoder::TransformerDecoder(int64_t d_model, int64_t nhead, const TransformerOptions& options)
    : layers(add("layers", identical_layers<TransformerDecoderLayer>(d_model, nhead, options))),
      norm(options.final_norm ? add("norm", make_norm(d_model, options.layer)) : Slot<Layer>()) {}

Tensor TransformerDecoder::forward(const Tensor& tgt, const Tensor& memory, AttentionContext self,
                                   AttentionContext cross, DecoderCache* cache) {
  refuse_single_cache(self);
  refuse_single_cache(cross);
  Tensor x = tgt;
  for (size_t i = 0; i < layers->size(); ++i) {
    self.cache = cache_of(cache != nullptr ? &cache->self : nullptr, i, KeyValueCache::Mode::kAppend);
    cross.cache = cache_of(cache != nullptr ? &cache->cross : nullptr, i, KeyValueCache::Mode::kFixed);
    TransformerDecoderLayer& layer = (*layers)[i];
    x = checkpoints_blocks()
            ? autograd::checkpoint([=, &layer](const Tensor& y) { return layer.forward(y, memory, self, cross); }, x)
            : layer.forward(x, memory, self, cross);
  }
  return norm ? norm(x) : x;
}

}  // namespace wick::nn
