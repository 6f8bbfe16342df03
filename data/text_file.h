// Turns a text file, however it was saved, into lines of UTF-8.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

inline constexpr int64_t kLargestTextFile = int64_t{64} << 20;
inline constexpr size_t kLongestLine = 16384;  // in bytes of UTF-8
inline constexpr int kMostMarksInARow = 30;    // Unicode's stream-safe bound: normalizing a run takes quadratic time
inline constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

struct Line {
  int64_t number = 0;  // from 1
  std::string text;
};

struct TextFile {
  std::string path;
  std::vector<Line> lines;  // without the blank ones
  int64_t line_count = 0;   // with them
};

// "path:line", which starts a message. Line 0 gives the path alone.
std::string location(const std::string& path, int64_t line);

// Throws unless `text` is UTF-8 within the limits above, with no control character but tab.
void check_line(std::string_view text, const std::string& path, int64_t line);

// Decodes UTF-8 or UTF-16, with or without a byte-order mark, and with any mix of LF, CRLF and CR.
TextFile decode_text(std::string_view bytes, const std::string& path);
TextFile read_text(const std::string& path);

// Decodes the same encodings into one string with LF for line ends. Lines may be of any length and hold any character
// but NUL, which gives away a file that is not text.
std::string decode_whole_text(std::string_view bytes, const std::string& path);

}  // namespace wick::data
