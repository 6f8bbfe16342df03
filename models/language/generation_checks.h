// The checks of TextGenerator::add(), for callers that must refuse a request before any of it has begun.
#pragma once

#include <cstdint>
#include <vector>

#include "wick/models/generation.h"

namespace wick::models {

// A longer prompt is refused unread, since tokenizing it would take a while.
inline constexpr int64_t kMostBytesPerToken = 32;

// Throws if the prompt is longer than the model's context or has a token that it lacks, or an option is out of range.
void check_generation(const std::vector<int64_t>& prompt, const GenerateOptions& options,
                      const LanguageModelConfig& config);

}  // namespace wick::models
