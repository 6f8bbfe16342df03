// The parts that transformers share. Each is an aggregate of slots, so a family fills it in under its own names.
//
// Tokens are packed: the sequences of a batch lie end to end in [tokens, width], with no padding.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "wick/models/config.h"
#include "wick/nn/transformer.h"

namespace wick::models {

/// All that a layer needs to know of its batch.
struct Pass {
  Packing packing;     ///< Where each sequence lies.
  Tensor positions{};  ///< [tokens], int64 on the CPU: the place of each token in its sequence.
  /// None, or for each sequence the KV caches of all layers.
  std::vector<std::vector<nn::KeyValueCache>*> caches{};
  int64_t layer = 0;  ///< The one that is running, which picks the cache.
  /// The cosines and sines that each Rotary has computed for these positions, so that the layers share them.
  std::shared_ptr<std::map<const void*, std::pair<Tensor, Tensor>>> angles =
      std::make_shared<std::map<const void*, std::pair<Tensor, Tensor>>>();
};

/// Rotary positions. Copies share their work within a pass.
class Rotary {
 public:
  /// None: it leaves its input as it is.
  Rotary() = default;
  /// From the angle by which each pair of features turns with a step of position. If there are fewer than half as many
  /// as a head has features, only the first features turn.
  explicit Rotary(const std::vector<float>& frequencies);
  /// As a config's rope_theta and its rope_scaling or rope_parameters say: default, dynamic, linear, llama3 or yarn.
  /// A family that turns only a share of each head gives the default of its partial_rotary_factor.
  static Rotary read(const Config& config, int64_t head_size, int64_t context, double default_theta = 10000,
                     std::optional<double> default_share = {});
  /// The same from one object of such parameters, for a family that has several. It turns so many features of a head.
  static Rotary of(const Config& parameters, int64_t features, int64_t context, double default_theta);

  /// The positions that it is meant for: the context that it was given, or more if YaRN stretches that.
  int64_t context() const { return context_; }

  /// Turns [tokens, heads, head size].
  Tensor operator()(const Tensor& heads, const Pass& pass) const;

 private:
  std::shared_ptr<const Tensor> frequencies_;
  double gain_ = 1;  // of the features that turn
  int64_t context_ = 0;
};

/// Attention over [tokens, heads, head size], in which each sequence also sees its cache, if any, and adds to it.
/// The result is [tokens, heads * head size].
Tensor attend(const Pass& pass, const Tensor& query, const Tensor& key, const Tensor& value,
              const AttentionOptions& options);

/// The rate of a dropout in the network's present mode, or 0 for an empty slot.
inline double rate(const nn::Slot<nn::Dropout>& dropout) { return dropout ? dropout->rate() : 0; }

/// Self-attention with its projections. How many heads there are follows from their widths.
struct Attention {
  nn::Slot<nn::Layer> query{}, key{}, value{};   ///< Narrower keys and values are shared by groups of heads.
  nn::Slot<nn::Layer> query_key_value{};         ///< Instead of those: one projection with three equal parts.
  nn::Slot<nn::Layer> output{};                  ///< Mixes the heads' results.
  nn::Slot<nn::Layer> query_norm{}, key_norm{};  ///< Optional: of each head, before its positions.
  nn::Slot<nn::Dropout> dropout{};               ///< Optional: of the attention weights.
  int64_t head_size = 0;                         ///< The features of a head.
  bool causal = false;                           ///< Whether a token sees only itself and those before it.
  int64_t window = 0;                            ///< If not 0, only so many of those.
  std::optional<double> scale{};                 ///< Of the scores: 1 / sqrt(head_size) by default.
  Rotary rotary{};                               ///< By default none.

  /// The epilogue follows the output projection.
  Tensor operator()(const Tensor& x, const Pass& pass, const Epilogue& epilogue = {}) const;
};

/// The feed-forward block: down(activation(up(x))) or, with a gate, down(activation(gate(x)) * up(x)).
struct Mlp {
  nn::Slot<nn::Layer> gate{};                 ///< Optional.
  nn::Slot<nn::Layer> up{}, down{};           ///< To the inner width, and back.
  Activation activation = Activation::kGelu;  ///< It is fused into the product before it.

  /// The epilogue follows `down`.
  Tensor operator()(const Tensor& x, const Epilogue& epilogue = {}) const;
};

/// Attention and an MLP, each with a residual connection and a norm. It is an encoder's layer or a decoder's.
struct TransformerLayer {
  Attention attention;                               ///< The first half.
  Mlp mlp;                                           ///< The second.
  nn::Slot<nn::Layer> attention_norm{}, mlp_norm{};  ///< One for each half.
  bool norm_first = true;                            ///< Whether they take a half's input or, as in BERT, its sum.
  nn::Slot<nn::Dropout> dropout{};                   ///< Optional: of what each half adds.

  /// [tokens, width] in and out.
  Tensor operator()(const Tensor& x, const Pass& pass) const;
};

}  // namespace wick::models
