// A language model's config.json, as Transformers reads and writes it.
#pragma once

#include "runtime/json.h"
#include "wick/models/language_model.h"

namespace wick::models {

// Whether the file is that of a model which Transformers would call a causal language model, implemented here or not.
bool describes_language_model(const Json& file);

// Missing fields have Transformers' defaults. One that would change the results is implemented or refused.
LanguageModelConfig read_language_config(const Json& file);
// A model that was loaded keeps all the fields of its `original` config.
Json to_json(const LanguageModelConfig& config, DType dtype, const std::optional<Json>& original);
// A generation_config.json with the first and last tokens.
Json generation_json(const LanguageModelConfig& config);

// The config with the fields that stand for others filled in. It fails unless they make a model.
LanguageModelConfig completed(LanguageModelConfig config);

}  // namespace wick::models
