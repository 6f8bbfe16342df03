// The folder that holds a model: its file names, and making, reading and writing it with errors that name the path.
#pragma once

#include <algorithm>
#include <span>
#include <string>

#include "models/json.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/models/hub.h"
#include "wick/nn/module.h"

namespace wick::models {

inline constexpr const char* kConfigFile = "config.json";
inline constexpr const char* kWeightsFile = "model.safetensors";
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

// The path of a file of weights. If there is only the pickle that older tools write, the error says so.
std::string safetensors_file(hub::Repository& repository, const std::string& name, const std::string& pickle);

inline bool is_among(std::string_view name, std::span<const std::string_view> names) {
  return std::find(names.begin(), names.end(), name) != names.end();
}
// A field that holds a whole number from 0 on, a list of them, or nothing.
std::vector<int64_t> one_or_more_integers(const JsonFile& file, const std::string& name);

// Writes both files, each atomically, and makes the folder if it is missing.
void write_model(const std::string& folder, const NamedTensors& weights, const Json& config);
// Loads the weights that came from `path`. They must be the network's own set, and finite.
void load_weights(nn::Module& network, const NamedTensors& weights, const std::string& path);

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

}  // namespace wick::models
