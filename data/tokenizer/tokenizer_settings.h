// Reads what the files beside a tokenizer.json add to it or change in it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wick/json.h"

namespace wick::data {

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
  std::vector<TokenEntry> added;             // in the order that numbers them; of two with one content, the last counts
  std::optional<bool> add_prefix_space;      // in place of the ByteLevel step's own
  bool split_special_tokens = false;         // whether they are plain text to encode()
  std::map<std::string, std::string> files;  // the bytes of each, by its name
};

// `root` is the content of the file at `path`. Only one that is named tokenizer.json has other files.
TokenizerSettings read_settings(const Json& root, const std::string& path);
// Writes those files beside `path`, if it has that name.
void write_settings(const TokenizerSettings& settings, const std::string& path);

}  // namespace wick::data
