// Finds the tokens that are matched whole, before the rest of a text is cut into words.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

struct AddedToken {
  std::string text;  // not empty
  int32_t id = 0;
  bool single_word = false;  // it does not count next to a letter, a digit or an underscore
  bool strip_left = false;   // it swallows the white space on that side
  bool strip_right = false;
  bool is_text = false;  // it is found, and then left to be cut into words
};

class AddedTokens {
 public:
  AddedTokens() = default;
  explicit AddedTokens(std::vector<AddedToken> tokens);

  // Appends the id of each leftmost, longest token in valid UTF-8, and in turn calls `between` with the text around.
  void split(std::string_view text, std::vector<int64_t>& ids,
             const std::function<void(std::string_view)>& between) const;

 private:
  const AddedToken* longest_prefix(std::string_view text) const;

  std::vector<AddedToken> tokens_;  // sorted by text
  std::bitset<256> first_bytes_;
};

}  // namespace wick::data
