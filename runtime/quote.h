// Makes text from outside safe to show in a message.
#pragma once

#include <string>
#include <string_view>

namespace wick {

// `text` with control characters, invisible format characters and bytes that are not UTF-8 written as escapes.
std::string printable(std::string_view text);

// The same, but it keeps line breaks.
std::string printable_lines(std::string_view text);

// printable() between double quotes, and shortened if it is long.
std::string quote(std::string_view text);

// printable() as a string of JSON or of Graphviz.
std::string string_literal(std::string_view text);

}  // namespace wick
