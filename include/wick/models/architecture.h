// The table of architectures: what turns a config.json into a network. docs/architectures.md shows how to add a row.
#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "wick/models/config.h"
#include "wick/models/scope.h"

namespace wick::models {

/// What a network is for. Each has an interface, which is all that the layers above know of an architecture.
enum class Task : uint8_t {
  kGenerate,        ///< A Decoder, for a LanguageModel.
  kEncode,          ///< A text encoder, to embed, rank or classify with.
  kClassifyImages,  ///< For an ImageClassifier.
  kTranscribe,      ///< Speech in, text out.
  kInflect,         ///< For an Inflector.
};

/// One row of the table.
struct Architecture {
  /// The row of a class that derives from a task's interface, and is made as `Network(scope, config)`.
  template <class Network>
  static constexpr Architecture of(std::string_view model_type, std::string_view class_name) {
    return {model_type, class_name, Network::kTask,
            [](const Scope& at, const Config& config) -> std::unique_ptr<nn::Module> {
              return std::make_unique<Network>(at, config);
            }};
  }

  std::string_view model_type;  ///< As config.json has it, such as "llama".
  std::string_view class_name;  ///< What Transformers calls the network, such as "LlamaForCausalLM".
  Task task = Task::kGenerate;  ///< It tells which interface the network has.
  /// Makes the layers at a scope, and gives the network that runs them.
  std::unique_ptr<nn::Module> (*make)(const Scope& at, const Config& config) = nullptr;
};

/// Rows to choose from, by a config's "model_type". The first that fits counts.
using Architectures = std::vector<Architecture>;

/// wick's own decoders. A program links only the rows that it names.
/// @{
extern const Architecture kGpt2;
extern const Architecture kLlama;
extern const Architecture kMistral;
extern const Architecture kQwen2;
extern const Architecture kQwen3;
extern const Architecture kGemma3Text;
extern const Architecture kGemma3;
/// @}
/// All of those.
Architectures decoder_architectures();

/// wick's own text encoders.
/// @{
extern const Architecture kBert;
extern const Architecture kDistilBert;
extern const Architecture kRoberta;
extern const Architecture kXlmRoberta;
/// @}
/// All of those.
Architectures encoder_architectures();

/// All rows that wick has, for any task.
Architectures all_architectures();

}  // namespace wick::models
