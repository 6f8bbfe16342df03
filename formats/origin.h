// Where a model comes from, and the files beside its weights, which save() writes again.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "wick/json.h"
#include "wick/models/hub.h"

namespace wick {

inline constexpr const char* kGenerationFile = "generation_config.json";

// It is empty for a model that was made from a config.
struct Origin {
  // With the config.json of a folder or an id, and no other file yet.
  static Origin of(hub::Repository& repository);

  // Keeps the bytes of a file if the repository has it, and gives its path.
  std::optional<std::string> keep(hub::Repository& repository, const std::string& file);
  // Keeps the tokenizer's settings and chat template.
  void keep_tokenizer_settings(hub::Repository& repository);
  // Keeps the tokenizer itself, in whichever form it has, for a model that wick runs without it.
  void keep_unread_tokenizer(hub::Repository& repository);
  // Fails if a folder has settings of some other tokenizer, which would apply to this one.
  void check_no_other_settings(const std::string& folder) const;

  std::string name;      // the folder or id
  std::string revision;  // empty for a folder or the main branch
  std::optional<Json> config;
  std::map<std::string, std::string> files;  // the bytes, by name
};

// The path of tokenizer.json, with all the files that decide its ids downloaded beside it.
std::string tokenizer_file(hub::Repository& repository);

// The base of the adapter in a repository, or nothing if that is the model beside it.
std::optional<hub::Repository> open_base(hub::Repository& adapter);

}  // namespace wick
