// What an architecture supplies in order to generate text. LanguageModel does the rest.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "wick/models/architecture.h"
#include "wick/models/blocks.h"

namespace wick::models {

/// An embedding, a stack of layers, a norm and a head. A family's constructor fills in the fields.
class Decoder : public nn::Module {
 public:
  /// For Architecture::of().
  static constexpr Task kTask = Task::kGenerate;

  /// The input [tokens, width] of the first layer.
  virtual Tensor embed(const Tensor& tokens, const Pass& /*pass*/) { return embedding(tokens); }
  /// The scores [rows, vocab_size] for some rows of the norm's output.
  virtual Tensor logits(const Tensor& x) { return head(x); }

  int64_t vocab_size = 0;         ///< The rows of the embedding, and the logits of a token.
  int64_t context = 0;            ///< The most tokens in a sequence.
  nn::Slot<nn::Layer> embedding;  ///< Of the tokens.
  /// Each is a TransformerLayer, or any function that calls attend() once.
  std::vector<std::function<Tensor(const Tensor& x, const Pass& pass)>> layers;
  nn::Slot<nn::Layer> norm;  ///< After the last layer.
  nn::Slot<nn::Layer> head;  ///< From the width to the vocabulary.
  /// The modules that LoRA adapts unless it is told others.
  std::vector<std::string> lora_targets = {"q_proj", "v_proj"};
  /// A part of the checkpoint that was set aside, such as "vision tower". With one, the model refuses to be saved.
  std::string left_out;
  /// Whether a token's results have the same bits alone and among a few others, as with the blocks, linear layers,
  /// norms and elementwise ops. Only then does generation guess ahead.
  bool is_batch_invariant = false;
};

/// For a family in which each token sees all before it: throws if a config says otherwise.
void require_full_attention(const Config& config, int64_t context);

/// For a family with a sliding window: which layers have it. A config's layer_types decide, and else `by_default`.
std::vector<bool> sliding_layers(const Config& config, int64_t depth,
                                 const std::function<bool(int64_t layer)>& by_default);

}  // namespace wick::models
