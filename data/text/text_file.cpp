// Decodes a text file as its byte-order mark says, and cuts it into checked lines.
#include "data/text/text_file.h"

#include <iconv.h>

#include <algorithm>
#include <utility>

#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::data {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNowhere = std::string_view::npos;
constexpr const char* kCure = "; save the text as UTF-8";

struct Signature {
  std::string_view start;
  const char* name;
};

// The mark of UTF-32LE starts with that of UTF-16LE, so it comes first.
constexpr Signature kMarks[] = {
    {"\xFF\xFE\0\0"sv, "UTF-32LE"},
    {"\0\0\xFE\xFF"sv, "UTF-32BE"},
    {"\xFF\xFE", "UTF-16LE"},
    {"\xFE\xFF", "UTF-16BE"},
};

constexpr Signature kNotText[] = {
    {"PK\x03\x04", "a spreadsheet or a zip archive"},
    {"\xD0\xCF\x11\xE0", "an Excel or Word document"},
    {"\x1F\x8B", "compressed with gzip"},
    {"{\\rtf", "rich text"},
};

bool is_control(int code) {
  return (code < ' ' && code != '\t') || (code >= 0x7F && code < 0xA0) || code == 0x2028 || code == 0x2029;
}

void unify_line_ends(std::string& text) {
  size_t size = 0;
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    const char byte = rest.front();
    // CR CR LF is what writing CRLF through a text-mode file gives on Windows.
    if (byte == '\r' && (rest.starts_with("\r\n") || rest.starts_with("\r\r\n"))) continue;
    text[size++] = byte == '\r' ? '\n' : byte;
  }
  text.resize(size);
}

int64_t line_after(std::string_view text) { return 1 + std::count(text.begin(), text.end(), '\n'); }

std::string to_utf8(std::string bytes, const char* encoding, const std::string& path) {
  std::string text(bytes.size() * 3 / 2, '\0');  // two bytes of UTF-16 make at most three
  auto* const converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) fail(printable(path), "this system cannot read ", encoding, kCure);
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t room = text.size();
  iconv(converter, &from, &unread, &to, &room);
  iconv_close(converter);
  text.resize(text.size() - room);
  if (unread == 0) return text;
  unify_line_ends(text);
  fail(location(path, line_after(text)), "broken ", encoding, kCure);
}

// NUL gives away UTF-16 with no mark, and files that are not text.
void check_utf8(std::string_view text, const std::string& path) {
  const size_t bad = std::min(find_invalid_utf8(text), text.find('\0'));
  if (bad == kNowhere) return;
  const std::string_view before = text.substr(0, bad);
  const size_t start = before.rfind('\n') + 1;
  fail(location(path, line_after(before)), "not UTF-8: ", printable(text.substr(bad, 1)), " in ",
       quote(text.substr(start, text.find('\n', bad) - start)), kCure);
}

Line take_line(std::string_view& rest, int64_t& number) {
  std::string_view line = rest.substr(0, rest.find('\n'));
  rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  if (line.starts_with(kUtf8Mark)) line.remove_prefix(kUtf8Mark.size());  // where two files were joined
  return {++number, line};
}

}  // namespace

std::optional<Line> Lines::next() {
  while (!rest_.empty()) {
    if (const Line line = take_line(rest_, number_); !is_blank(line.text)) return line;
  }
  return std::nullopt;
}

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
    if (code >= 0 && !is_control(code)) continue;
    const std::string found = concat(printable({start, rest.data()}), " in ", quote(text));
    if (code < 0) fail(location(path, line), "not UTF-8: ", found, kCure);
    fail(location(path, line), "control character ", found);
  }
  if (longest_mark_run(text) > kMostMarksInARow) {
    fail(location(path, line), "more than ", kMostMarksInARow, " combining marks in a row");
  }
}

std::string decode_whole_text(std::string bytes, const std::string& path) {
  const auto starts = [&](const Signature& signature) { return bytes.starts_with(signature.start); };
  if (const Signature* kind = std::ranges::find_if(kNotText, starts); kind != std::end(kNotText)) {
    fail(printable(path), "the file is ", kind->name, "; save it as plain text in UTF-8");
  }
  const Signature* mark = std::ranges::find_if(kMarks, starts);
  std::string text = mark == std::end(kMarks) ? std::move(bytes) : to_utf8(std::move(bytes), mark->name, path);
  if (text.starts_with(kUtf8Mark)) text.erase(0, kUtf8Mark.size());
  unify_line_ends(text);
  check_utf8(text, path);
  return text;
}

TextFile decode_text(std::string bytes, const std::string& path) {
  TextFile file{.path = path, .text = decode_whole_text(std::move(bytes), path)};
  for (std::string_view rest = file.text; !rest.empty();) {
    const Line line = take_line(rest, file.line_count);
    check_line(line.text, path, line.number);
    if (is_blank(line.text)) continue;
    ++file.filled_count;
    file.last_filled = line.number;
  }
  return file;
}

TextFile read_text(const std::string& path) { return decode_text(read_file(path, kLargestTextFile), path); }

}  // namespace wick::data
