// wick's own models as deployables. docs/serving.md lists their inputs and outputs.
#pragma once

#include <memory>
#include <string>

#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/models/language_model.h"
#include "wick/models/text_encoder.h"
#include "wick/serve/deployable.h"

namespace wick::serve {

/// "lemma" and "tags" give "form".
std::shared_ptr<Deployable> deploy(models::Inflector model);

/// "input", a normalized batch [N, C, H, W], gives "logits".
std::shared_ptr<Deployable> deploy(models::ImageClassifier model);

/// "text" gives "embedding", "scores" or "entities", by the model's head. A Server adds /v1/embeddings or /v1/rerank.
std::shared_ptr<Deployable> deploy(models::TextEncoder model);

/// 2 GiB, or a quarter of the memory of the machine or container if that is less.
int64_t default_cache_bytes();

/// How a language model is served.
struct LanguageOptions {
  std::string adapters{};      ///< A folder of folders with PEFT's files, which are loaded when a request names them.
  int64_t max_adapters = 8;    ///< How many of those are held at once.
  int64_t max_sequences = 32;  ///< How many run side by side.
  /// For the keys and values of those. A sequence that needs more by itself runs alone.
  int64_t max_cache_bytes = default_cache_bytes();
  bool keep_caches = true;  ///< Whether chats keep their keys and values between turns, in what is left of that.
  bool guess_ahead = true;  ///< As in GenerateOptions, for all requests.
};

/// "text_input" gives "text_output", and a Server adds OpenAI's routes. Nothing else may use the model from now on.
/// The adapters that it has are served under their names, and the active one under the model's.
std::shared_ptr<Deployable> deploy(models::LanguageModel model, const LanguageOptions& options = {});

}  // namespace wick::serve
