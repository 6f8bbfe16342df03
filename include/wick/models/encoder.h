// What an architecture supplies in order to encode text. TextEncoder does the rest.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "wick/models/architecture.h"
#include "wick/models/blocks.h"

namespace wick::models {

/// What a head classifies.
enum class HeadKind : uint8_t {
  kNone,      ///< There is no head, or a masked language model's, which is set aside.
  kSequence,  ///< A text or a pair of texts, from the state of its first token.
  kTokens,    ///< Each token.
};

/// The head that a config asks for.
struct HeadConfig {
  /// From its "architectures" and "id2label". Any other head, as for answering questions, is an error.
  static HeadConfig read(const Config& config);

  /// One of the head's layers: as Scope::linear() reads it or, for a new head, drawn at random.
  nn::Slot<nn::Layer> linear(const Scope& at, const std::string& name, int64_t inputs, int64_t outputs) const;

  HeadKind kind = HeadKind::kNone;    ///< What it classifies.
  std::vector<std::string> labels{};  ///< One for each logit.
  bool is_new = false;                ///< Whether it takes the place of whichever head the checkpoint has.
};

/// Embeddings, a stack of layers in which each token sees all others, and perhaps a head. A family's constructor fills
/// in the fields.
class Encoder : public nn::Module {
 public:
  /// For Architecture::of().
  static constexpr Task kTask = Task::kEncode;

  /// The input [tokens, width] of the first layer. `types` tell the two texts of a pair apart.
  virtual Tensor embed(const Tensor& tokens, const Tensor& types, const Pass& pass) = 0;

  int64_t vocab_size = 0;  ///< The rows of the embedding.
  int64_t context = 0;     ///< The most tokens in a sequence.
  int64_t width = 0;       ///< Of a token's state.
  /// Each is a TransformerLayer, or any function of the same shape.
  std::vector<std::function<Tensor(const Tensor& x, const Pass& pass)>> layers;
  /// From states [rows, width] to logits [rows, labels], unless the config asks for no head.
  std::function<Tensor(const Tensor& x)> head;
  /// The modules that a new head draws at random, by their names in the tree.
  std::vector<std::string> head_modules = {"classifier"};
  /// The modules that LoRA adapts unless it is told others.
  std::vector<std::string> lora_targets = {"query", "value"};
};

}  // namespace wick::models
