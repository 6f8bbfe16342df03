// A config is known by its fields, and every other file by the config beside it.
#include "formats/own_files.h"

#include <filesystem>

#include "formats/folder.h"
#include "runtime/file.h"

namespace wick {
namespace {

bool is_config(const std::string& path, bool of_adapter, Authors authors) {
  if (std::error_code missing; !std::filesystem::is_regular_file(path, missing)) return false;
  const bool peers = authors == Authors::kWickOrPeers;
  try {
    const Json file = Json::read(path);
    // PEFT writes every field that it has, and wick only those that it needs.
    if (of_adapter)
      return file["peft_type"].text() == "LORA" &&
             (peers || !(file.has("peft_version") || file.has("init_lora_weights")));
    const std::string_view type = file["model_type"].text();
    if (type == kInflectorType || type == kImageClassifierType || file.has(kTaskField))
      return file.has("format_version");
    // Transformers writes one of these into every config, and wick the first.
    return peers && (file.has("architectures") || file.has("transformers_version"));
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool is_model_file(const std::string& folder, const std::string& name, Authors authors) {
  const bool has_adapter = is_config(path_in(folder, kAdapterConfigFile), true, authors);
  const bool has_model = is_config(path_in(folder, kConfigFile), false, authors);
  if (name == kAdapterConfigFile) return has_adapter;
  if (name == kConfigFile || name == kPreprocessorFile) return has_model;
  if (name.ends_with(".safetensors")) {
    const bool belongs = name == kWeightsFile ? has_model : name == kAdapterWeightsFile ? has_adapter : true;
    return belongs && is_safetensors(path_in(folder, name));
  }
  // Only a language model has further files, such as its tokenizer's.
  return has_model && !is_config(path_in(folder, kConfigFile), false, Authors::kWick);
}

bool is_safetensors(const std::string& path) {
  constexpr int64_t kLengthBytes = 8;
  const std::string start = start_of_file(path, kLengthBytes + 1);
  return std::ssize(start) > kLengthBytes && start.ends_with(std::string_view("\0{", 2));
}

void refuse_to_replace(const std::string& path) {
  fail(printable(path), "this is not one of wick's files, so it is left as it is: move it, or choose another folder");
}

}  // namespace wick
