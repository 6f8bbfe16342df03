// Finds the tokens that are matched whole, before the rest of a text is cut into words.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "data/tokenizer/piece.h"

namespace wick::data::tokenizing {

struct AddedToken {
  std::string text;
  int32_t id = 0;
  bool single_word = false;  // it does not count next to a letter, a digit or an underscore
  bool strip_left = false;   // it swallows the white space on that side
  bool strip_right = false;
  bool is_text = false;  // it is found, and then left to be cut into words
};

// Whether a token that is not special may still steer a model, as <tool_call> does. Words and white space do not.
bool looks_like_markup(std::string_view token);

class AddedTokens {
 public:
  AddedTokens() = default;
  explicit AddedTokens(std::vector<AddedToken> tokens);

  // Calls `found` with each leftmost, longest token that `plain` allows, and in turn `between` with the text around.
  void split(const Piece& piece, const PlainText& plain, const std::function<void(int32_t, const Piece&)>& found,
             const std::function<void(const Piece&)>& between) const;

 private:
  const AddedToken* longest_at(const Piece& piece, size_t start, const PlainText& plain) const;

  std::vector<AddedToken> tokens_;  // sorted by text
  std::bitset<256> first_bytes_;
};

}  // namespace wick::data::tokenizing
