// Escapes text for messages.
#include "runtime/quote.h"

#include <cstdio>

#include "runtime/utf8.h"

namespace wick {
namespace {

constexpr size_t kLongestQuote = 120;

// Whether a terminal would act on the character, or show nothing for it.
bool is_hidden(int code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || code == 0x200B || code == 0x200E || code == 0x200F ||
         (code >= 0x2028 && code <= 0x202E) || (code >= 0x2060 && code <= 0x2069) || code == 0xFEFF;
}

std::string escape(int code, unsigned char first_byte) {
  if (code == '\t') return "\\t";
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  char text[16];
  const int length = code < 0x80 ? std::snprintf(text, sizeof text, "\\x%02x", first_byte)
                                 : std::snprintf(text, sizeof text, "\\u%04x", code);
  return {text, text + length};
}

// Moves characters from `text` to the result until that has `limit` bytes.
std::string take_printable(std::string_view& text, size_t limit) {
  std::string result;
  while (!text.empty() && result.size() < limit) {
    const char* start = text.data();
    const int code = take_code_point(text);
    result += is_hidden(code) ? escape(code, *start) : std::string(start, text.data());
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) { return take_printable(text, std::string::npos); }

std::string printable_lines(std::string_view text) {
  std::string lines;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    lines += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return lines + printable(text);
}

std::string string_literal(std::string_view text) {
  std::string literal = "\"";
  for (const char c : printable(text)) {
    if (c == '"' || c == '\\') literal += '\\';
    literal += c;
  }
  return literal + '"';
}

std::string quote(std::string_view text) {
  const std::string shown = take_printable(text, kLongestQuote);
  return '"' + shown + (text.empty() ? "\"" : "...\"");
}

}  // namespace wick
