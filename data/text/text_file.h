// Turns a text file into lines of UTF-8.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace wick::data {

inline constexpr int64_t kLargestTextFile = int64_t{64} << 20;
inline constexpr size_t kLongestLine = 16384;  // in bytes of UTF-8
inline constexpr int kMostMarksInARow = 30;    // Unicode's stream-safe bound: normalizing a run takes quadratic time
inline constexpr std::string_view kUtf8Mark = "\xEF\xBB\xBF";

struct Line {
  int64_t number = 0;  // from 1
  std::string_view text;
};

// Gives the lines of a decoded text that are not blank. A copy goes on from the same place.
class Lines {
 public:
  explicit Lines(std::string_view text) : rest_(text) {}
  std::optional<Line> next();

 private:
  std::string_view rest_;
  int64_t number_ = 0;
};

// A file whose every line has passed check_line().
struct TextFile {
  std::string path;
  std::string text;
  int64_t line_count = 0;
  int64_t filled_count = 0;  // of the lines that are not blank
  int64_t last_filled = 0;   // the number of the last such line

  Lines lines() const { return Lines(text); }
};

// "path:line", which starts a message. Line 0 gives the path alone.
std::string location(const std::string& path, int64_t line);

// Throws unless `text` is UTF-8 within the limits above, with no control character but tab.
void check_line(std::string_view text, const std::string& path, int64_t line);

// The bytes are UTF-8, unless a byte-order mark says UTF-16 or UTF-32. The result is UTF-8 with no mark, and with LF in
// place of CRLF and CR. Lines may be of any length and hold any character but NUL.
std::string decode_whole_text(std::string bytes, const std::string& path);

// The same for files of short lines.
TextFile decode_text(std::string bytes, const std::string& path);
TextFile read_text(const std::string& path);

}  // namespace wick::data
