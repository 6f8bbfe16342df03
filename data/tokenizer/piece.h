// Text on its way through a tokenizer, and where in the original each of its bytes came from.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/text/unicode.h"
#include "runtime/utf8.h"

namespace wick::data::tokenizing {

// Bytes of the original text, which are whole characters.
struct SourceRange {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// A view of valid UTF-8.
struct Piece {
  Piece part(size_t begin, size_t end) const {
    return {text.substr(begin, end - begin), sources ? sources + begin : nullptr, is_first && begin == 0};
  }
  // For bytes that are not none.
  SourceRange source(size_t begin, size_t end) const {
    return sources ? SourceRange{sources[begin].begin, sources[end - 1].end} : SourceRange{};
  }
  bool starts_the_text() const { return sources ? sources->begin == 0 : is_first; }

  std::string_view text;
  const SourceRange* sources = nullptr;  // one for each byte, unless nobody needs them
  bool is_first = false;
};

// The character at `position`, which then moves past it.
inline int next_character(std::string_view text, size_t& position) {
  if (static_cast<unsigned char>(text[position]) < 0x80) return text[position++];
  std::string_view rest = text.substr(position);
  const int code = take_code_point(rest);
  position = text.size() - rest.size();
  return code;
}

// The start of the character that ends at `position`, which is not 0.
inline size_t previous_character(std::string_view text, size_t position) {
  while (--position > 0 && is_continuation(text[position])) continue;
  return position;
}

// Builds the text that takes the place of a piece.
class Rewrite {
 public:
  explicit Rewrite(const Piece& old) : old_(old) { text_.reserve(old.text.size()); }

  // These append what stands for the old character that has the byte `position`.
  void add(std::string_view text, size_t position) {
    text_ += text;
    note(position);
  }
  void add(int code, size_t position) {
    code < 0x80 ? text_.push_back(static_cast<char>(code)) : append_character(text_, code);
    note(position);
  }
  // Appends old bytes as they are.
  void keep(size_t begin, size_t end) {
    text_.append(old_.text, begin, end - begin);
    if (old_.sources) sources_.insert(sources_.end(), old_.sources + begin, old_.sources + end);
  }

  Piece piece() const { return {text_, old_.sources ? sources_.data() : nullptr, old_.is_first}; }

 private:
  void note(size_t position) {
    if (old_.sources) sources_.resize(text_.size(), old_.sources[position]);
  }

  Piece old_;
  std::string text_;
  std::vector<SourceRange> sources_;
};

// Calls `map` with each character, its position, and the Rewrite that it adds to.
template <class Map>
Rewrite map_characters(const Piece& piece, const Map& map) {
  Rewrite result(piece);
  for (size_t next = 0; next < piece.text.size();) {
    const size_t position = next;
    map(next_character(piece.text, next), position, result);
  }
  return result;
}

// Keeps control tokens out of the parts of a prompt that are plain text.
struct PlainText {
  // Whether the token may stand for these bytes of the piece.
  bool allows(int32_t id, const Piece& piece, size_t begin, size_t end) const {
    if (ranges.empty() || !std::binary_search(controls.begin(), controls.end(), id)) return true;
    const SourceRange source = piece.source(begin, end);
    const auto range = std::ranges::upper_bound(ranges, source.begin, {}, &SourceRange::end);
    return range == ranges.end() || range->begin >= source.end;
  }

  std::vector<SourceRange> ranges;    // in order and apart, and none empty
  std::span<const int32_t> controls;  // sorted
};

}  // namespace wick::data::tokenizing
