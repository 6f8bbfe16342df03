// Unicode properties and normalization, through utf8proc.
#include "data/text/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <utility>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::data {
namespace {

constexpr int kNoBreakSpace = 0xA0;
constexpr int kZeroWidthSpace = 0x200B;
constexpr int kByteOrderMark = 0xFEFF;  // found inside files that were joined end to end

bool is_space(int code) {
  if (code < 0x80) return code == ' ' || code == '\t';
  return code == kZeroWidthSpace || code == kByteOrderMark || utf8proc_category(code) == UTF8PROC_CATEGORY_ZS;
}

std::string mapped(std::string_view text, int options) {
  utf8proc_uint8_t* result = nullptr;
  const utf8proc_ssize_t size =
      utf8proc_map(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), static_cast<utf8proc_ssize_t>(text.size()),
                   &result, static_cast<utf8proc_option_t>(UTF8PROC_STABLE | UTF8PROC_COMPOSE | options));
  const std::unique_ptr<void, void (*)(void*)> owner(result, std::free);
  if (size < 0) fail("normalize", quote(text), ": ", utf8proc_errmsg(size));
  return {result, result + size};
}

std::string compose(std::string text) {
  // Nothing below U+0300, whose first byte is 0xCC, composes or changes.
  if (std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0xCC; })) return text;
  return mapped(text, 0);
}

}  // namespace

void append_character(std::string& text, int code) {
  utf8proc_uint8_t bytes[4];
  text.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(code, bytes));
}

int longest_mark_run(std::string_view text) {
  int longest = 0;
  for (int run = 0; !text.empty();) {
    const int code = take_code_point(text);
    const utf8proc_category_t category = code < 0x300 ? UTF8PROC_CATEGORY_CN : utf8proc_category(code);
    run = category >= UTF8PROC_CATEGORY_MN && category <= UTF8PROC_CATEGORY_ME ? run + 1 : 0;
    longest = std::max(longest, run);
  }
  return longest;
}

bool starts_with_capital(std::string_view text) {
  return !text.empty() && utf8proc_category(take_code_point(text)) == UTF8PROC_CATEGORY_LU;
}

bool is_blank(std::string_view text) {
  while (!text.empty()) {
    if (!is_space(take_code_point(text))) return false;
  }
  return true;
}

std::string_view trim(std::string_view text) {
  const char* first = nullptr;
  const char* last = nullptr;
  while (!text.empty()) {
    const char* start = text.data();
    if (is_space(take_code_point(text))) continue;
    if (first == nullptr) first = start;
    last = text.data();
  }
  return first == nullptr ? text : std::string_view(first, last);
}

std::string normalize(std::string_view text) {
  std::string spaced;
  for (text = trim(text); !text.empty();) {
    const int code = take_code_point(text);
    if (code != ' ' && code != kNoBreakSpace) {
      append_character(spaced, code);
    } else if (!spaced.ends_with(' ')) {
      spaced += ' ';
    }
  }
  return compose(std::move(spaced));
}

std::string fold_name(std::string name) {
  if (is_utf8(name)) name = mapped(name, UTF8PROC_COMPAT | UTF8PROC_CASEFOLD);
  std::erase_if(name, [](char byte) { return byte == ' ' || byte == '-' || byte == '_'; });
  return name;
}

std::string to_lower_case(std::string_view text) {
  std::string lower;
  while (!text.empty()) {
    const char* start = text.data();
    const int code = take_code_point(text);
    code < 0 ? void(lower.append(start, text.data())) : append_character(lower, utf8proc_tolower(code));
    if (code == 0x130) append_character(lower, 0x307);  // the dot of İ stays, as a mark
  }
  return lower;
}

std::vector<std::string> split_characters(std::string_view text) {
  std::vector<std::string> characters;
  characters.reserve(std::count_if(text.begin(), text.end(), [](char byte) { return !is_continuation(byte); }));
  while (!text.empty()) {
    const char* start = text.data();
    take_code_point(text);
    characters.emplace_back(start, text.data());
  }
  return characters;
}

std::vector<std::string> split_words(std::string_view text) {
  std::vector<std::string> words;
  std::string word;
  while (!text.empty()) {
    const int code = take_code_point(text);
    if (!is_space(code)) append_character(word, code);
    if ((is_space(code) || text.empty()) && !word.empty()) words.push_back(compose(std::exchange(word, {})));
  }
  return words;
}

}  // namespace wick::data
