// Small operations on UTF-8 text that check_line() has passed.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

// Appends a character as UTF-8.
void append_character(std::string& text, int code);
// The number of combining marks in the longest run of them.
int longest_mark_run(std::string_view text);
bool starts_with_capital(std::string_view text);
bool is_blank(std::string_view text);

// Without the white space, of any script, at its ends.
std::string_view trim(std::string_view text);
// Trimmed, in normal form C, and with each run of spaces and no-break spaces as one space.
std::string normalize(std::string_view text);
// The same for names that differ only in letter case, normal form, spaces, hyphens and underscores. It takes any bytes.
std::string fold_name(std::string name);

// Each character by itself in lower case. Bytes that are not UTF-8 stay.
std::string to_lower_case(std::string_view text);

// One string for each code point.
std::vector<std::string> split_characters(std::string_view text);
// The normalized words between white space.
std::vector<std::string> split_words(std::string_view text);

}  // namespace wick::data
