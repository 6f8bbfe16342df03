// Matches added tokens by narrowing a sorted list, one byte at a time.
#include "data/tokenizer/added_tokens.h"

#include <algorithm>
#include <span>
#include <utility>

#include "data/tokenizer/pattern.h"
#include "runtime/utf8.h"

namespace wick::data {
namespace {

// Both are empty if the text is.
std::string_view first_character(std::string_view text) {
  std::string_view rest = text;
  if (!rest.empty()) take_code_point(rest);
  return text.substr(0, text.size() - rest.size());
}

std::string_view last_character(std::string_view text) {
  size_t start = text.size();
  while (start > 0 && is_continuation(text[--start])) continue;
  return text.substr(start);
}

bool matches(const Pattern& pattern, std::string_view character) {
  bool found = false;
  if (!character.empty()) pattern.for_each_match(character, [&](size_t, size_t) { found = true; });
  return found;
}

bool is_space(std::string_view character) {
  static const Pattern kSpace(R"(\s)", "encode");
  return matches(kSpace, character);
}

// Unicode's word characters, which include the two joiners and the letters in circles and squares.
bool is_word(std::string_view character) {
  static const Pattern kWord(R"([\p{L}\p{M}\d\p{Nl}\p{Pc}\x{200C}\x{200D}\x{24B6}-\x{24E9})"
                             R"(\x{1F130}-\x{1F149}\x{1F150}-\x{1F169}\x{1F170}-\x{1F189}])",
                             "encode");
  return matches(kWord, character);
}

}  // namespace

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::ranges::stable_sort(tokens_, {}, &AddedToken::text);
  for (const AddedToken& token : tokens_) first_bytes_.set(static_cast<unsigned char>(token.text.front()));
}

const AddedToken* AddedTokens::longest_prefix(std::string_view text) const {
  if (!first_bytes_[static_cast<unsigned char>(text.front())]) return nullptr;
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (size_t i = 0; i < text.size() && !candidates.empty(); ++i) {
    const auto byte_of = [i](const AddedToken& token) {
      return i < token.text.size() ? static_cast<unsigned char>(token.text[i]) : -1;
    };
    const int byte = static_cast<unsigned char>(text[i]);
    candidates = {std::ranges::lower_bound(candidates, byte, {}, byte_of),
                  std::ranges::upper_bound(candidates, byte, {}, byte_of)};
    if (!candidates.empty() && candidates.front().text.size() == i + 1) longest = &candidates.front();
  }
  return longest;
}

void AddedTokens::split(std::string_view text, std::vector<int64_t>& ids,
                        const std::function<void(std::string_view)>& between) const {
  size_t done = 0;
  for (size_t position = 0; position < text.size();) {
    const AddedToken* token = longest_prefix(text.substr(position));
    size_t start = position;
    position += token == nullptr ? 1 : token->text.size();
    if (token == nullptr || token->is_text) continue;
    // As in Hugging Face, the search goes on right after the token, even if it is rejected or swallows white space.
    size_t end = position;
    const auto before = [&] { return last_character(text.substr(0, start)); };
    const auto after = [&] { return first_character(text.substr(end)); };
    if (token->single_word && (is_word(before()) || is_word(after()))) continue;
    if (token->strip_left) {
      for (start = std::max(start, done); start > done && is_space(before());) start -= before().size();
    }
    if (token->strip_right) {
      for (end = std::max(end, done); is_space(after());) end += after().size();
    }
    if (start > done) between(text.substr(done, start - done));
    if (start < end) ids.push_back(token->id);
    done = end;
  }
  if (done < text.size()) between(text.substr(done));
}

}  // namespace wick::data
