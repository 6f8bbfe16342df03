// The folder that holds a model: its file names, and making, reading and writing it with errors that name the path.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "runtime/fail.h"
#include "runtime/folder_update.h"
#include "runtime/quote.h"
#include "runtime/safetensors_reader.h"
#include "wick/json.h"
#include "wick/models/hub.h"
#include "wick/nn/module.h"

namespace wick {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
inline constexpr const char* kWeightsIndexFile = "model.safetensors.index.json";
inline constexpr const char* kPickleFile = "pytorch_model.bin";
inline constexpr const char* kTokenizerFile = "tokenizer.json";
inline constexpr const char* kAdapterConfigFile = "adapter_config.json";
inline constexpr const char* kAdapterWeightsFile = "adapter_model.safetensors";

// The values of "model_type" in the configs that wick writes.
inline constexpr const char* kInflectorType = "tag_transformer";
inline constexpr const char* kImageClassifierType = "image_classifier";

// The path of `name` inside `folder`.
std::string path_in(const std::string& folder, const std::string& name);
// Whether anything is there.
bool exists(const std::string& path);
// Makes the folder and its parents, unless they exist.
void make_folder(const std::string& folder);
// Throws an error that says what is there instead, unless this is a folder with a config.json.
void check_model_folder(const std::string& folder);
// The config.json of a folder or an id, with the same errors.
Json read_model_config(hub::Repository& repository);

// The path of a file of weights. If there is only the pickle that older tools write, the error says so.
std::string safetensors_file(hub::Repository& repository, const std::string& name, const std::string& pickle);

inline bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}
// A field that holds a whole number from 0 on, a list of them, or nothing.
std::vector<int64_t> one_or_more_integers(const Json& field);

// Makes the folder if it is missing, and replaces its files by those that `write` makes, as update_folder() does. A
// file in the way that is no model's is an error. Calls may nest, and then make one step together.
void write_model_files(const std::string& folder, const FolderWriter& write, std::vector<std::string> obsolete = {});
// Writes a config and its weights in that way.
void write_model(const std::string& folder, const NamedTensors& weights, const Json& config);

// Runs a step whose errors would not say which file is at fault.
template <class Step>
auto blaming(const std::string& path, const Step& step) {
  try {
    return step();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    fail(printable(path), printable(error.what()));
  }
}

}  // namespace wick
