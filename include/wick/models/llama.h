// Llama's layers, for the many families that are Llama with a few differences.
#pragma once

#include <cstdint>
#include <functional>

#include "wick/models/decoder.h"

namespace wick::models {

/// Which projections have a bias.
struct LlamaBiases {
  bool query_key_value = false;  ///< Those into attention.
  bool output = false;           ///< The one out of it.
  bool mlp = false;              ///< All three of the MLP.
};

/// The sizes in a config, and the parts that are made to them under Llama's names. A family takes the parts that it
/// shares, and changes or adds the rest.
struct LlamaParts {
  /// A missing field has Llama's default, unless Config::with_defaults() has given another.
  explicit LlamaParts(const Config& config, const LlamaBiases& with_biases = {});

  /// Causal attention whose keys and values are shared by groups of heads, in "self_attn" of a layer.
  Attention attention(const Scope& layer, const Rotary& rotary) const;
  /// The gated MLP, in "mlp" of a layer.
  Mlp mlp(const Scope& layer, Activation activation) const;

  int64_t vocab_size, context, depth;   ///< The tokens, the positions and the layers.
  int64_t width, inner;                 ///< The features of a token, and those inside the MLP.
  int64_t heads, key_heads, head_size;  ///< Of attention.
  double eps;                           ///< Of the norms.
  double dropout;                       ///< Of the attention weights.
  LlamaBiases biases;                   ///< As given.
};

/// Llama's whole network. A family that only adds to its attention derives from it.
class LlamaDecoder : public Decoder {
 protected:
  /// Adds to the attention of layer `index`, whose scope is `at`.
  using Amend = std::function<void(Attention& attention, const Scope& at, int64_t index)>;

  /// Makes the embedding, the layers, the norm and the head.
  void build(const Scope& at, const Config& config, const LlamaParts& llama, const Amend& amend = {});
};

}  // namespace wick::models
