// Matches added tokens by narrowing a sorted list, one byte at a time.
#include "data/tokenizer/added_tokens.h"

#include <algorithm>
#include <span>
#include <utility>

#include "data/tokenizer/characters.h"
#include "data/tokenizer/pattern.h"
#include "runtime/fail.h"

namespace wick::data::tokenizing {
namespace {

// Both are empty if the text is.
std::string_view first_character(std::string_view text) {
  size_t end = 0;
  if (!text.empty()) next_character(text, end);
  return text.substr(0, end);
}

std::string_view last_character(std::string_view text) {
  return text.empty() ? text : text.substr(previous_character(text, text.size()));
}

bool matches(const Pattern& pattern, std::string_view text) {
  bool found = false;
  if (!text.empty()) pattern.for_each_match(text, [&](size_t, size_t) { found = true; });
  return found;
}

bool is_space(std::string_view character) { return !character.empty() && is_white_space(take_code_point(character)); }

bool is_word(std::string_view character) {
  static const Pattern kWord(concat('[', kWordCharacters, ']'), "encode");
  return matches(kWord, character);
}

}  // namespace

bool looks_like_markup(std::string_view token) {
  static const Pattern kSign(R"([^\p{L}\p{M}\p{N}\s▁])", "encode");
  return first_character(token) != token && matches(kSign, token);
}

AddedTokens::AddedTokens(std::vector<AddedToken> tokens) : tokens_(std::move(tokens)) {
  std::erase_if(tokens_, [](const AddedToken& token) { return token.text.empty(); });
  std::ranges::stable_sort(tokens_, {}, &AddedToken::text);
  for (const AddedToken& token : tokens_) first_bytes_.set(static_cast<unsigned char>(token.text.front()));
}

const AddedToken* AddedTokens::longest_at(const Piece& piece, size_t start, const PlainText& plain) const {
  const std::string_view text = piece.text.substr(start);
  const AddedToken* longest = nullptr;
  std::span<const AddedToken> candidates = tokens_;
  for (size_t i = 0; i < text.size() && !candidates.empty(); ++i) {
    const auto byte_of = [i](const AddedToken& token) {
      return i < token.text.size() ? static_cast<unsigned char>(token.text[i]) : -1;
    };
    const int byte = static_cast<unsigned char>(text[i]);
    candidates = {std::ranges::lower_bound(candidates, byte, {}, byte_of),
                  std::ranges::upper_bound(candidates, byte, {}, byte_of)};
    if (candidates.empty() || candidates.front().text.size() != i + 1) continue;
    if (plain.allows(candidates.front().id, piece, start, start + i + 1)) longest = &candidates.front();
  }
  return longest;
}

void AddedTokens::split(const Piece& piece, const PlainText& plain,
                        const std::function<void(int32_t, const Piece&)>& found,
                        const std::function<void(const Piece&)>& between) const {
  const std::string_view text = piece.text;
  size_t done = 0;
  for (size_t position = 0; position < text.size() && !tokens_.empty();) {
    const bool may_start = first_bytes_[static_cast<unsigned char>(text[position])];
    const AddedToken* token = may_start ? longest_at(piece, position, plain) : nullptr;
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
    if (start > done) between(piece.part(done, start));
    if (start < end) found(token->id, piece.part(start, end));
    done = end;
  }
  if (done < text.size()) between(piece.part(done, text.size()));
}

}  // namespace wick::data::tokenizing
