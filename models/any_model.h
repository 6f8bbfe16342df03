// A model of whichever kind its config.json describes.
#pragma once

#include <cstdint>
#include <variant>

#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/models/language_model.h"

namespace wick::models {

enum class Kind : uint8_t { kInflector, kImageClassifier, kLanguageModel };

using AnyModel = std::variant<Inflector, ImageClassifier, LanguageModel>;

// It reads config.json alone, or an adapter's config in its place.
Kind kind_of(hub::Repository& repository);

// Only a language model takes `options.weights`.
AnyModel load_any(hub::Repository& repository, const LanguageModelOptions& options);

nn::Module& network_of(AnyModel& model);

}  // namespace wick::models
