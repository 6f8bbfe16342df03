// What the config.json and generation_config.json of every language model say, whatever its architecture.
#pragma once

#include <optional>

#include "wick/models/language_model.h"

namespace wick::models {

// Fails if the config is that of the same body under another head, or of one that is not causal.
void check_language_config(const Json& file, const Architecture& architecture);

// Takes the first and last tokens from a config or a generation config, where it has them.
void read_special_tokens(const Json& file, LanguageModelConfig& config);
// A generation_config.json with those.
Json generation_json(const LanguageModelConfig& config);

}  // namespace wick::models
