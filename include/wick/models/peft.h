// Reads and writes LoRA adapters in PEFT's two files, adapter_config.json and adapter_model.safetensors.
#pragma once

#include <string>

#include "wick/models/hub.h"
#include "wick/nn/lora.h"

namespace wick::models {

/// Adds the adapter in a folder or under a Hugging Face id. One that needs what wick lacks is refused by name.
void load_adapter(nn::Adapters& adapters, const std::string& name, const std::string& source);
void load_adapter(nn::Adapters& adapters, const std::string& name, hub::Repository& source);

/// What PEFT wants to know of an adapter's base.
struct AdapterBase {
  std::string name{};           ///< Its folder or id.
  std::string task_type{};      ///< Such as "CAUSAL_LM".
  bool fan_in_fan_out = false;  ///< Whether Python holds its linear weights as [in, out], as it does GPT-2's.
  std::string revision{};       ///< The branch, tag or commit of an id. Empty for the main branch.
};

/// What an adapter's config says of its base.
AdapterBase read_adapter_base(hub::Repository& source);

/// Writes both files in one step, and makes the folder if it is missing.
void save_adapter(const nn::Adapters& adapters, const std::string& name, const std::string& folder,
                  const AdapterBase& base = {});

}  // namespace wick::models
