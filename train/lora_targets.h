// The modules that an adapter is for, as a user names them.
#pragma once

#include <string>

#include "wick/nn/lora.h"

namespace wick::train {

// `targets` is "all-linear", or names with commas between them.
void set_targets(nn::LoraConfig& config, const std::string& targets);

// Throws unless each name matches a module. PEFT is content if any does, which would let a misspelt one pass.
void check_targets(const char* where, const nn::LoraConfig& config, nn::Module& network);

}  // namespace wick::train
