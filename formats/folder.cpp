// Makes, probes, reads and writes model folders.
#include "formats/folder.h"

#include <algorithm>
#include <filesystem>

#include "formats/own_files.h"
#include "runtime/file.h"
#include "wick/safetensors.h"

namespace wick {

namespace fs = std::filesystem;

namespace {

bool is_language_model(const Json& config) {
  if (!config["architectures"].is(JsonKind::kArray)) return false;
  return std::ranges::any_of(config["architectures"].items(), [](const Json& name) {
    return name.is(JsonKind::kString) && (name.text().ends_with("ForCausalLM") || name.text().ends_with("LMHeadModel"));
  });
}

// A model of Transformers gives way only to its like. One for another task is there because the path is wrong.
bool may_replace_peers(const std::string& folder, const std::string& staging) {
  if (is_model_file(staging, kConfigFile, Authors::kWick)) return false;
  if (!is_model_file(folder, kConfigFile, Authors::kWickOrPeers) || !exists(path_in(staging, kConfigFile))) return true;
  const Json old = Json::read(path_in(folder, kConfigFile));
  const Json fresh = Json::read(path_in(staging, kConfigFile));
  return fresh["model_type"] == std::string(old["model_type"].text()) ||
         (is_language_model(old) && is_language_model(fresh));
}

}  // namespace

std::string path_in(const std::string& folder, const std::string& name) {
  return folder.ends_with('/') ? folder + name : folder + '/' + name;
}

bool exists(const std::string& path) {
  std::error_code unreadable;
  return fs::exists(fs::symlink_status(path, unreadable)) && !is_placeholder(path);
}

void make_folder(const std::string& folder) {
  if (folder.empty()) fail("make_folder", "the path is empty");
  std::error_code error;
  fs::create_directories(folder, error);
  // It looks only afterwards, since another process may be making the same folder.
  if (std::error_code unreadable; fs::is_directory(folder, unreadable)) return;
  if (exists(folder)) fail(printable(folder), "this is a file, where a folder is needed");
  fail(printable(folder), "cannot make the folder: ", error.message());
}

void check_model_folder(const std::string& folder) {
  std::error_code error;
  const fs::file_status status = fs::status(folder, error);
  if (error) fail(quote(folder), "cannot open the model folder: ", error.message());
  if (!fs::is_directory(status))
    fail(printable(folder), "a model is the folder that holds ", kConfigFile, ", not a file");
  if (fs::status(path_in(folder, kConfigFile), error).type() == fs::file_type::not_found) {
    if (exists(path_in(folder, kAdapterConfigFile))) {
      fail(printable(folder), "this is an adapter, not a model: name its base, and add the adapter to that");
    }
    fail(printable(folder), "there is no model in this folder: it has no ", kConfigFile);
  }
}

Json read_model_config(hub::Repository& repository) {
  if (repository.is_local() && !repository.gguf_name()) check_model_folder(repository.folder());
  return Json::read(repository.file(kConfigFile));
}

std::string safetensors_file(hub::Repository& repository, const std::string& name, const std::string& pickle) {
  if (!repository.optional_file(name) && exists(path_in(repository.folder(), pickle))) {
    fail(printable(repository.folder()), "wick reads no pickle such as ", pickle, "; save the weights as ", name);
  }
  return repository.file(name);
}

std::vector<int64_t> one_or_more_integers(const Json& field) {
  if (field.is_null()) return {};
  return field.is(JsonKind::kArray) ? field.integers(0, INT32_MAX) : std::vector{field.integer(0, INT32_MAX)};
}

void write_model_files(const std::string& folder, const FolderWriter& write, std::vector<std::string> obsolete) {
  const auto check = [&folder](const std::string& name, const std::string& staging) {
    if (!is_model_file(folder, name, may_replace_peers(folder, staging) ? Authors::kWickOrPeers : Authors::kWick))
      refuse_to_replace(path_in(folder, name));
  };
  make_folder(folder);
  update_folder(folder, write, {std::move(obsolete), check});
}

void write_model(const std::string& folder, const NamedTensors& weights, const Json& config) {
  write_model_files(folder, [&](const std::string& staging) {
    safetensors::save(path_in(staging, kWeightsFile), weights, {{"format", "pt"}});
    write_file(path_in(staging, kConfigFile), config.indented());
  });
}

}  // namespace wick
