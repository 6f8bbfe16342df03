// Finds the encoding of a text file and cuts it into checked lines.
#include "data/text_file.h"

#include <algorithm>

#include "data/unicode.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::data {
namespace {

using namespace std::string_view_literals;

enum class Encoding { kUtf8, kUtf16Little, kUtf16Big };

struct Signature {
  std::string_view start;
  const char* kind;
};

constexpr Signature kNotText[] = {
    {"PK\x03\x04", "a spreadsheet or a zip archive"},
    {"\xD0\xCF\x11\xE0", "an Excel or Word document"},
    {"\x1F\x8B", "compressed with gzip"},
    {"{\\rtf", "rich text"},
    {"\xFF\xFE\0\0"sv, "UTF-32"},
    {"\0\0\xFE\xFF"sv, "UTF-32"},
};

// Bytes that are not UTF-8 count too.
bool is_control(int code) {
  return (code < ' ' && code != '\t') || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029;
}

int unit_at(std::string_view bytes, size_t position, Encoding encoding) {
  const int first = static_cast<unsigned char>(bytes[position]);
  const int second = static_cast<unsigned char>(bytes[position + 1]);
  return encoding == Encoding::kUtf16Big ? first << 8 | second : second << 8 | first;
}

int64_t count_separators(std::string_view bytes, Encoding encoding) {
  int64_t count = 0;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const int unit = unit_at(bytes, i, encoding);
    if (unit < 0x80 && "\t\n\r ,;"sv.find(static_cast<char>(unit)) != std::string_view::npos) ++count;
  }
  return count;
}

// Whether good UTF-8 would be left if a few NULs were taken out.
bool is_utf8_but_for_nuls(std::string_view bytes) {
  if (static_cast<size_t>(std::count(bytes.begin(), bytes.end(), '\0')) * 5 >= bytes.size()) return false;
  while (!bytes.empty()) {
    const int code = take_code_point(bytes);
    if (code != 0 && code != '\n' && code != '\r' && is_control(code)) return false;
  }
  return true;
}

// Without a mark, UTF-16 shows in the zero bytes of its separators, whatever the script of the words between them.
Encoding find_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE")) return Encoding::kUtf16Little;
  if (bytes.starts_with("\xFE\xFF")) return Encoding::kUtf16Big;
  if (bytes.find('\0') == std::string_view::npos || is_utf8_but_for_nuls(bytes)) return Encoding::kUtf8;
  const int64_t little = count_separators(bytes, Encoding::kUtf16Little);
  const int64_t big = count_separators(bytes, Encoding::kUtf16Big);
  return little == big ? Encoding::kUtf8 : little > big ? Encoding::kUtf16Little : Encoding::kUtf16Big;
}

// Takes a line and its end off the front of `text`.
std::string_view take_line(std::string_view& text) {
  const auto* end = std::find_if(text.begin(), text.end(), [](char byte) { return byte == '\n' || byte == '\r'; });
  const std::string_view line(text.begin(), end);
  text.remove_prefix(line.size());
  // CR CR LF is what writing CRLF through a text-mode file gives on Windows.
  text.remove_prefix(text.starts_with("\r\r\n") ? 3 : text.starts_with("\r\n") ? 2 : text.empty() ? 0 : 1);
  return line;
}

[[noreturn]] void fail_after(const std::string& decoded, const std::string& path, const char* cause) {
  const std::string unfinished = decoded + ' ';
  int64_t line = 0;
  for (std::string_view rest = unfinished; !rest.empty(); ++line) take_line(rest);
  fail(location(path, line), cause);
}

std::string from_utf16(std::string_view bytes, Encoding encoding, const std::string& path) {
  std::string text;
  for (size_t i = 0; i + 1 < bytes.size(); i += 2) {
    int code = unit_at(bytes, i, encoding);
    if (code >= 0xD800 && code <= 0xDFFF) {
      const int low = code < 0xDC00 && i + 3 < bytes.size() ? unit_at(bytes, i + 2, encoding) : 0;
      if (low < 0xDC00 || low > 0xDFFF) fail_after(text, path, "broken UTF-16: half of a surrogate pair");
      code = 0x10000 + ((code - 0xD800) << 10) + (low - 0xDC00);
      i += 2;
    }
    append_character(text, code);
  }
  if (bytes.size() % 2 != 0) fail_after(text, path, "broken UTF-16: the file ends inside a character");
  return text;
}

// The bytes themselves, which are not checked yet, or else `converted` once it holds their UTF-16 as UTF-8.
std::string_view as_utf8(std::string_view bytes, const std::string& path, std::string& converted) {
  for (const auto& [start, kind] : kNotText) {
    if (bytes.starts_with(start)) fail(printable(path), "the file is ", kind, "; save it as plain text in UTF-8");
  }
  const Encoding encoding = find_encoding(bytes);
  if (encoding == Encoding::kUtf8) return bytes;
  converted = from_utf16(bytes, encoding, path);
  return converted;
}

}  // namespace

std::string location(const std::string& path, int64_t line) {
  return line == 0 ? printable(path) : concat(printable(path), ':', line);
}

void check_line(std::string_view text, const std::string& path, int64_t line) {
  if (text.size() > kLongestLine) {
    fail(location(path, line), "the line has ", text.size(), " bytes, and the limit is ", kLongestLine);
  }
  for (std::string_view rest = text; !rest.empty();) {
    const char* start = rest.data();
    const int code = take_code_point(rest);
    if (!is_control(code)) continue;
    const std::string found = concat(printable({start, rest.data()}), " in ", quote(text));
    if (code < 0) fail(location(path, line), "not UTF-8: ", found, "; save the text as UTF-8");
    fail(location(path, line), "control character ", found);
  }
  if (longest_mark_run(text) > kMostMarksInARow) {
    fail(location(path, line), "more than ", kMostMarksInARow, " combining marks in a row");
  }
}

TextFile decode_text(std::string_view bytes, const std::string& path) {
  std::string converted;
  TextFile file{.path = path};
  for (std::string_view text = as_utf8(bytes, path, converted); !text.empty();) {
    std::string_view line = take_line(text);
    if (line.starts_with(kUtf8Mark)) line.remove_prefix(kUtf8Mark.size());
    check_line(line, path, ++file.line_count);
    if (!trim(line).empty()) file.lines.push_back({file.line_count, std::string(line)});
  }
  return file;
}

TextFile read_text(const std::string& path) { return decode_text(read_file(path, kLargestTextFile), path); }

std::string decode_whole_text(std::string_view bytes, const std::string& path) {
  std::string converted;
  std::string_view rest = as_utf8(bytes, path, converted);
  if (rest.starts_with(kUtf8Mark)) rest.remove_prefix(kUtf8Mark.size());
  std::string text;
  text.reserve(rest.size());
  for (int64_t number = 1; !rest.empty(); ++number) {
    const size_t size = rest.size();
    const std::string_view line = take_line(rest);
    if (const size_t bad = std::min(find_invalid_utf8(line), line.find('\0')); bad != std::string_view::npos) {
      fail(location(path, number), line[bad] == '\0' ? "not text: " : "not UTF-8: ", printable(line.substr(bad, 1)),
           " in ", quote(line), "; save the text as UTF-8");
    }
    text += line;
    if (line.size() < size) text += '\n';
  }
  return text;
}

}  // namespace wick::data
