// Reads and writes LoRA adapters in PEFT's two files, adapter_config.json and adapter_model.safetensors.
#pragma once

#include <string>
#include <vector>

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

/// Modules that were trained whole beside an adapter, such as a new head: PEFT's modules_to_save.
struct SavedModules {
  std::vector<std::string> names{};  ///< Whole names, or their last parts.
  NamedTensors tensors{};            ///< Their weights, by their names in the model.
};

/// All that an adapter's files hold.
struct AdapterFiles {
  AdapterBase base;       ///< What it was trained on.
  nn::LoraConfig config;  ///< With the next, it is what Adapters::add() takes.
  NamedTensors matrices;  ///< Under the names of PEFT's files.
  SavedModules saved;     ///< They take the place of the base's, so they must be known before the model is made.
};

/// Reads an adapter, also one with modules_to_save, which load_adapter() refuses.
AdapterFiles read_adapter(hub::Repository& source);

/// Writes both files in one step, and makes the folder if it is missing.
void save_adapter(const nn::Adapters& adapters, const std::string& name, const std::string& folder,
                  const AdapterBase& base = {}, const SavedModules& saved = {});

}  // namespace wick::models
