// Finds the settings files of a model, and the base of an adapter, as Transformers and PEFT do.
#include "formats/origin.h"

#include <sys/stat.h>

#include <filesystem>

#include "formats/folder.h"
#include "formats/gguf/ollama.h"
#include "formats/gguf/tokenizer.h"
#include "formats/own_files.h"
#include "runtime/file.h"
#include "wick/models/peft.h"

namespace wick {
namespace {

constexpr int64_t kLargestFile = int64_t{256} << 20;

constexpr const char* kTokenizerSettings[] = {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json"};
constexpr const char* kChatTemplates[] = {"chat_template.jinja", "chat_template.json",
                                          "additional_chat_templates/tool_use.jinja"};
constexpr const char* kVocabularyFile = "vocab.txt";
constexpr const char* kOlderTokenizerFiles[] = {"tokenizer.model", "vocab.json", "merges.txt"};

// The path of the GGUF file that has the model's tokenizer, unless that lies in a file of its own.
std::optional<std::string> gguf_with_tokenizer(hub::Repository& repository) {
  if (repository.optional_file(kTokenizerFile) || repository.optional_file(kVocabularyFile)) return {};
  const std::optional<std::string> name = repository.gguf_name();
  return name ? std::optional(repository.file(*name)) : std::nullopt;
}

gguf::Metadata read_metadata(const std::string& path) {
  gguf::File file(path);
  gguf::translate_ollama(file);
  return std::move(file.metadata);
}

}  // namespace

Origin Origin::of(hub::Repository& repository) { return of(repository, read_model_config(repository), ""); }

Origin Origin::of(const hub::Repository& repository, const Json& config, const std::string& file) {
  std::error_code ignored;
  Origin origin;
  origin.config = config;
  origin.name =
      repository.is_local() ? std::filesystem::absolute(repository.folder(), ignored).string() : repository.id();
  if (origin.name.ends_with("/.") && !file.empty()) origin.name.pop_back();
  if (!file.empty()) origin.name = path_in(origin.name, file);
  if (repository.revision() != "main") origin.revision = repository.revision();
  return origin;
}

std::optional<std::string> Origin::keep(hub::Repository& repository, const std::string& file) {
  std::optional<std::string> path = repository.optional_file(file);
  if (path) files[file] = read_file(*path, kLargestFile);
  return path;
}

void Origin::keep_tokenizer_settings(hub::Repository& repository) {
  for (const char* file : kTokenizerSettings) keep(repository, file);
  for (const char* file : kChatTemplates) keep(repository, file);
}

void Origin::keep_unread_tokenizer(hub::Repository& repository) {
  if (keep(repository, kTokenizerFile)) return;
  for (const char* file : kOlderTokenizerFiles) keep(repository, file);
}

void Origin::check_no_other_settings(const std::string& folder) const {
  const auto check = [&](const char* file, const char* what) {
    if (!files.contains(file) && exists(path_in(folder, file)))
      fail(printable(folder), "its ", file, " is not this model's, and would change its ", what, "; remove it first");
  };
  for (const char* file : kTokenizerSettings) check(file, "tokenizer");
  for (const char* file : kChatTemplates) check(file, "chat template");
}

std::string tokenizer_file(hub::Repository& repository) {
  const bool has_only_vocabulary =
      !repository.optional_file(kTokenizerFile) && repository.optional_file(kVocabularyFile);
  std::string path = repository.file(has_only_vocabulary ? kVocabularyFile : kTokenizerFile);
  repository.optional_file(kConfigFile);  // which may name the tokenizer's class
  for (const char* file : kTokenizerSettings) repository.optional_file(file);
  return path;
}

data::Tokenizer load_tokenizer(hub::Repository& repository) {
  if (const auto file = gguf_with_tokenizer(repository)) return gguf::read_tokenizer(read_metadata(*file));
  return data::Tokenizer::load(tokenizer_file(repository));
}

data::ChatTemplate load_chat_template(hub::Repository& repository) {
  if (const auto file = gguf_with_tokenizer(repository)) {
    const auto found =
        data::ChatTemplate::from_files(gguf::read_text_settings(read_metadata(*file)).files, printable(*file));
    if (!found) fail(printable(*file), "the file has no chat template");
    return *found;
  }
  for (const std::string& file : data::ChatTemplate::file_names()) repository.optional_file(file);
  return data::ChatTemplate::load(repository.folder());
}

std::string settings_stamp(const hub::Repository& repository) {
  std::string stamp;
  const auto add = [&](const char* file) {
    struct stat status {};
    if (repository.is_local() && stat(path_in(repository.folder(), file).c_str(), &status) == 0)
      stamp += concat(file, " ", status.st_ino, " ", status.st_mtim.tv_sec, " ", status.st_mtim.tv_nsec, " ");
  };
  for (const char* file : {kConfigFile, kGenerationFile, kTokenizerFile, kVocabularyFile}) add(file);
  for (const char* file : {kAdapterConfigFile, kPreprocessorFile}) add(file);
  for (const char* file : kTokenizerSettings) add(file);
  for (const char* file : kChatTemplates) add(file);
  return stamp;
}

std::optional<hub::Repository> open_base(hub::Repository& adapter) {
  const models::AdapterBase base = models::read_adapter_base(adapter);
  // A folder's own model is the base. On the Hub the adapter's word counts, and the weights beside it are often merged.
  const bool names_itself = base.name == adapter.id() && (base.revision.empty() || base.revision == adapter.revision());
  if (base.name.empty() || (adapter.optional_file(kConfigFile) && (adapter.is_local() || names_itself))) return {};
  if (adapter.is_local() && adapter.gguf_name()) return {};
  std::error_code ignored;
  const bool has_revision = !base.revision.empty() && !std::filesystem::exists(base.name, ignored);
  return blaming("the base of " + (adapter.is_local() ? adapter.folder() : adapter.id()), [&] {
    return hub::Repository(has_revision ? base.name + '@' + base.revision : base.name, adapter.options());
  });
}

}  // namespace wick
