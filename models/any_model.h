// A model of whichever kind its config.json describes.
#pragma once

#include <variant>

#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/models/language_model.h"
#include "wick/models/text_encoder.h"
#include "wick/models/transcriber.h"

namespace wick::models {

// A new kind needs its handle here, its row below, and its case in load_any(). The order is that of wick_model_kind.
using AnyModel = std::variant<Inflector, ImageClassifier, LanguageModel, TextEncoder, Transcriber>;

struct Kind {
  Task task;
  const char* name;    // in JSON
  const char* noun;    // in messages, as is the next
  const char* action;  // "a model that ..."
  bool takes_weights;  // whether it can hold its matrices in fewer bits
};

inline constexpr Kind kKinds[] = {
    {Task::kInflect, "inflector", "an inflector", "inflects words", false},
    {Task::kClassifyImages, "image_classifier", "an image classifier", "classifies images", true},
    {Task::kGenerate, "language_model", "a language model", "continues text", true},
    {Task::kEncode, "text_encoder", "a text encoder", "encodes text", true},
    {Task::kTranscribe, "transcriber", "a speech model", "transcribes speech", true},
};
static_assert(std::size(kKinds) == std::variant_size_v<AnyModel>);

// By the table of architectures. It reads config.json alone, or an adapter's config and its base's. A GGUF file is
// taken for a language model unread.
const Kind& kind_of(hub::Repository& repository);

AnyModel load_any(hub::Repository& repository, const LanguageModelOptions& options);

nn::Module& network_of(AnyModel& model);

}  // namespace wick::models
