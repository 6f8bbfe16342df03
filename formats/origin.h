// Where a model comes from, and the files beside its weights, which save() writes again.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/data/chat_template.h"
#include "wick/json.h"
#include "wick/models/hub.h"

namespace wick {

inline constexpr const char* kGenerationFile = "generation_config.json";

// It is empty for a model that was made from a config.
struct Origin {
  // With the config.json of a folder or an id, and no other file yet.
  static Origin of(hub::Repository& repository);
  // With a config that is from elsewhere. `file` is the GGUF file in the repository that is the model, if one is.
  static Origin of(const hub::Repository& repository, const Json& config, const std::string& file);

  // Keeps the bytes of a file if the repository has it, and gives its path.
  std::optional<std::string> keep(hub::Repository& repository, const std::string& file);
  // Keeps the tokenizer's settings and chat template.
  void keep_tokenizer_settings(hub::Repository& repository);
  // Keeps the tokenizer itself, in whichever form it has, for a model that wick runs without it.
  void keep_unread_tokenizer(hub::Repository& repository);
  // Fails if a folder has settings of some other tokenizer, which would apply to this one.
  void check_no_other_settings(const std::string& folder) const;

  std::string name;      // the folder, file or id
  std::string revision;  // empty for a folder or the main branch
  std::optional<Json> config;
  std::map<std::string, std::string> files;  // the bytes, by name
};

// The path of tokenizer.json or else vocab.txt, with all the files that decide its ids downloaded beside it.
std::string tokenizer_file(hub::Repository& repository);

// The tokenizer and the chat template of a folder, an id or a GGUF file, without its model.
data::Tokenizer load_tokenizer(hub::Repository& repository);
data::ChatTemplate load_chat_template(hub::Repository& repository);

// Changes when a file beside the weights of a local model or adapter is replaced.
std::string settings_stamp(const hub::Repository& repository);

// A folder's files are replaced in one step, but opened one by one. This calls `read` again if the step came in
// between, so that no result or error comes from the settings of one model and the weights of another.
template <class Read>
auto read_one_version(const hub::Repository& repository, const Read& read) {
  constexpr int kTries = 8;
  for (int i = 0; i < kTries; ++i) {
    const std::string before = settings_stamp(repository);
    try {
      auto result = read();
      if (settings_stamp(repository) == before) return result;
    } catch (const Error&) {
      if (settings_stamp(repository) == before) throw;
    }
  }
  fail(printable(repository.folder()), "the model was replaced each time that it was read");
}

// The base of the adapter in a repository, or nothing if that is the model beside it.
std::optional<hub::Repository> open_base(hub::Repository& adapter);

}  // namespace wick
