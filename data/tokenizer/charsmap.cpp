// Looks up each grapheme as Hugging Face does, which is not quite as SentencePiece does.
#include "data/tokenizer/charsmap.h"

#include <utf8proc.h>

#include <cstring>

#include "data/tokenizer/stage.h"

namespace wick::data::tokenizing {
namespace {

// A longer grapheme is looked up one character at a time.
constexpr size_t kLongestGrapheme = 5;

std::string from_base64(const Json& field) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  uint32_t bits = 0;
  int count = 0;
  for (const char digit : field.text().substr(0, field.text().find_last_not_of('=') + 1)) {
    const size_t value = kDigits.find(digit);
    if (value == std::string_view::npos) fail(field.where(), quote(field.name()), " is not in Base64");
    bits = bits << 6 | static_cast<uint32_t>(value);
    if ((count += 6) >= 8) bytes += static_cast<char>(bits >> (count -= 8));
  }
  return bytes;
}

// The fields of a unit. The children of a node lie at its index ^ its offset ^ their byte, and its value at byte 0.
uint32_t offset_of(uint32_t unit) { return unit >> 10 << (unit & 0x200 ? 8 : 0); }
uint32_t byte_of(uint32_t unit) { return unit & 0x800000FF; }
bool has_value(uint32_t unit) { return unit & 0x100; }
uint32_t value_of(uint32_t unit) { return unit & 0x7FFFFFFF; }

}  // namespace

Charsmap::Charsmap(const Json& field) {
  const auto check = [&](bool holds) {
    if (!holds) fail(field.where(), quote(field.name()), " is damaged");
  };
  // The size of the trie in bytes, the trie, and the replacements.
  const std::string bytes = from_base64(field);
  uint32_t size = 0;
  check(bytes.size() >= sizeof size);
  std::memcpy(&size, bytes.data(), sizeof size);
  check(size > 0 && size % sizeof size == 0 && size <= bytes.size() - sizeof size);
  units_.resize(size / sizeof size);
  std::memcpy(units_.data(), bytes.data() + sizeof size, size);
  replacements_ = bytes.substr(sizeof size + size);
  check(is_utf8(replacements_));
  for (size_t start = 0; start < replacements_.size();) {
    const size_t length = std::strlen(replacements_.c_str() + start);
    check(length <= kLongestInsertion);
    start += length + 1;
  }
}

std::optional<std::string_view> Charsmap::find(std::string_view text) const {
  uint32_t index = offset_of(units_[0]);
  for (const unsigned char byte : text) {
    index ^= byte;
    if (byte == 0 || index >= units_.size() || byte_of(units_[index]) != byte) break;
    const uint32_t unit = units_[index];
    index ^= offset_of(unit);
    if (!has_value(unit)) continue;
    const size_t start = index < units_.size() ? value_of(units_[index]) : replacements_.size();
    if (start >= replacements_.size() || is_continuation(replacements_[start])) {
      fail("encode", "the tokenizer's \"precompiled_charsmap\" is damaged");
    }
    return replacements_.c_str() + start;
  }
  return std::nullopt;
}

bool Charsmap::replace(std::string_view text, size_t begin, size_t end, Rewrite& result) const {
  const std::optional<std::string_view> replacement = find(text.substr(begin, end - begin));
  if (!replacement) return false;
  // Each new character stands for the old one in its place, or else for the last.
  for (size_t next = 0; next < replacement->size();) {
    result.add(next_character(*replacement, next), std::min(begin, end - 1));
    if (begin < end) next_character(text, begin);
  }
  return true;
}

Rewrite Charsmap::operator()(const Piece& piece) const {
  const std::string_view text = piece.text;
  Rewrite result(piece);
  size_t start = 0;
  const auto end_grapheme = [&](size_t end) {
    if (end - start <= kLongestGrapheme && replace(text, start, end, result)) start = end;
    while (start < end) {
      const size_t position = start;
      next_character(text, start);
      if (!replace(text, position, start, result)) result.keep(position, start);
    }
  };
  int32_t state = 0;
  int previous = 0;
  for (size_t next = 0; next < text.size();) {
    const size_t position = next;
    const int code = next_character(text, next);
    if (position > 0 && utf8proc_grapheme_break_stateful(previous, code, &state)) end_grapheme(position);
    previous = code;
  }
  end_grapheme(text.size());
  return result;
}

}  // namespace wick::data::tokenizing
