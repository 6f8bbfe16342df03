// Decodes UTF-8 strictly: no longer spellings, surrogates or codes beyond U+10FFFF.
#include "runtime/utf8.h"

namespace wick {

int take_code_point(std::string_view& text) {
  const auto first = static_cast<unsigned char>(text.front());
  text.remove_prefix(1);
  if (first < 0x80) return first;
  const size_t following = first >= 0xF0 ? 3 : first >= 0xE0 ? 2 : 1;
  if (first < 0xC0 || first > 0xF4 || text.size() < following) return -1;
  int code = first & (0x3F >> following);
  for (size_t i = 0; i < following; ++i) {
    if (!is_continuation(text[i])) return -1;
    code = code << 6 | (text[i] & 0x3F);
  }
  constexpr int kSmallest[] = {0, 0x80, 0x800, 0x10000};  // anything less has a shorter spelling
  if (code < kSmallest[following] || code > 0x10FFFF || (code >= 0xD800 && code <= 0xDFFF)) return -1;
  text.remove_prefix(following);
  return code;
}

size_t find_invalid_utf8(std::string_view bytes) {
  for (std::string_view rest = bytes; !rest.empty();) {
    if (take_code_point(rest) < 0) return bytes.size() - rest.size() - 1;
  }
  return std::string_view::npos;
}

}  // namespace wick
