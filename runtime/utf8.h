// Reads UTF-8 a character at a time. Any bytes may be given.
#pragma once

#include <string_view>

namespace wick {

// Whether the byte is one of those after a character's first.
inline bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

// Takes one character off the front of `text`, which must not be empty. If it is not valid UTF-8, the result is -1 and
// one byte is taken.
int take_code_point(std::string_view& text);

// The offset of the first byte that is not part of a character, or npos.
size_t find_invalid_utf8(std::string_view bytes);

inline bool is_utf8(std::string_view bytes) { return find_invalid_utf8(bytes) == std::string_view::npos; }

}  // namespace wick
