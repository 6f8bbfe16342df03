// SentencePiece's precompiled normalizer: a table of strings and what replaces them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "data/tokenizer/piece.h"
#include "wick/json.h"

namespace wick::data::tokenizing {

class Charsmap {
 public:
  // Takes the "precompiled_charsmap" of a step, which is in Base64.
  explicit Charsmap(const Json& field);

  Rewrite operator()(const Piece& piece) const;

 private:
  // The replacement of the shortest key that `text` starts with.
  std::optional<std::string_view> find(std::string_view text) const;
  bool replace(std::string_view text, size_t begin, size_t end, Rewrite& result) const;

  std::vector<uint32_t> units_;  // a double-array trie
  std::string replacements_;     // each ends with a zero byte
};

}  // namespace wick::data::tokenizing
