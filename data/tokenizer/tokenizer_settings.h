// Reads what the files beside a tokenizer.json or vocab.txt add to it or change in it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/tokenizer/tokenizer_classes.h"
#include "wick/json.h"

namespace wick::data::tokenizing {

// An added token as the files describe it.
struct TokenEntry {
  std::string content;
  bool special = false;
  bool normalized = false;
  bool single_word = false;
  bool lstrip = false;
  bool rstrip = false;
};

struct TokenizerSettings {
  Stages stages;
  std::vector<TokenEntry> added;             // in the order that numbers them; of two with one content, the last counts
  std::map<std::string, std::string> roles;  // such as "eos_token"
  std::optional<int64_t> max_length;
  bool split_special_tokens = false;  // whether they are plain text to encode()
  bool cleans_up_spaces = false;
  bool truncates_left = false;
  std::map<std::string, std::string> files;  // the bytes of each, by its name
};

// `root` is the content of the file at `path`. The files beside it are read only if it `has_siblings`.
TokenizerSettings read_settings(const Json& root, const std::string& path, bool has_siblings);

}  // namespace wick::data::tokenizing
