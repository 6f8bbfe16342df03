// Counts what a template uses, and works on its strings as Python does.
#include "data/chat/text.h"

#include <utf8proc.h>

#include <algorithm>

#include "data/text/unicode.h"
#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick::data::jinja {
namespace {

constexpr size_t kMostSteps = 20'000'000;
constexpr int64_t kMostMebibytes = 128;
constexpr size_t kBytesPerStep = 64;
constexpr size_t kCharactersPerStep = 8;

constexpr int kSharpS = 0xDF;
constexpr int kDottedI = 0x130;
constexpr int kSigma = 0x3A3;
constexpr int kFinalSigma = 0x3C2;

thread_local size_t steps_taken = 0;
thread_local int64_t bytes_held = 0;

utf8proc_category_t category(Char c) { return utf8proc_category(c.code()); }
bool is_cased(Char c) { return is_upper(c) || is_lower(c); }

bool is_stripped(Char c, const Text* characters) {
  spend(1 + (characters == nullptr ? 0 : characters->size() / kCharactersPerStep));
  return characters == nullptr ? is_space(c)
                               : std::find(characters->begin(), characters->end(), c) != characters->end();
}

bool ends_line(Char c) {
  const int code = c.code();
  return (code >= '\n' && code <= '\r') || (code >= 0x1C && code <= 0x1E) || code == 0x85 || code == 0x2028 ||
         code == 0x2029;
}

}  // namespace

void start_budget() {
  steps_taken = 0;
  bytes_held = 0;
}

void spend(size_t steps) {
  steps_taken += steps;
  if (steps_taken > kMostSteps) refuse("it takes more than ", kMostSteps, " steps");
}

void hold(size_t bytes) {
  if (bytes > static_cast<size_t>((kMostMebibytes << 20) - bytes_held))
    refuse("it needs more than ", kMostMebibytes, " MiB of memory");
  spend(1 + bytes / kBytesPerStep);
  bytes_held += static_cast<int64_t>(bytes);
}

void release(size_t bytes) noexcept { bytes_held -= static_cast<int64_t>(bytes); }

void append(Text& text, std::string_view utf8, Origin origin) {
  while (!utf8.empty()) {
    const std::string_view rest = utf8;
    const int code = take_code_point(utf8);
    if (code < 0) refuse("the text is not UTF-8 at ", quote(rest.substr(0, 16)));
    text.emplace_back(code, origin);
  }
}

void append(Text& text, TextView more) { text.insert(text.end(), more.begin(), more.end()); }

Text text_of(std::string_view utf8, Origin origin) {
  Text text;
  text.reserve(utf8.size());
  append(text, utf8, origin);
  return text;
}

Text text_of(TextView view) { return {view.begin(), view.end()}; }

std::string utf8_of(TextView text) {
  spend(text.size() / kCharactersPerStep);
  std::string utf8;
  for (const Char c : text) append_character(utf8, c.code());
  return utf8;
}

bool starts_with(TextView text, TextView start) {
  if (start.size() > text.size()) return false;
  const size_t same = std::mismatch(start.begin(), start.end(), text.begin()).first - start.begin();
  spend(1 + same / kCharactersPerStep);
  return same == start.size();
}

size_t find(TextView text, TextView part, size_t from) {
  for (size_t at = from; at + part.size() <= text.size(); ++at) {
    if (at % kBytesPerStep == 0) spend(1);
    if (part.empty() || (text[at] == part[0] && starts_with(text.subspan(at), part))) return at;
  }
  return kNowhere;
}

size_t find_last(TextView text, TextView part) {
  for (size_t end = text.size() + 1; end-- > part.size();) {
    if (starts_with(text.subspan(end - part.size()), part)) return end - part.size();
  }
  return kNowhere;
}

bool is_space(Char c) {
  if (c.code() < 0x80) return (c.code() >= '\t' && c.code() <= '\r') || (c.code() >= 0x1C && c.code() <= ' ');
  return ends_line(c) || category(c) == UTF8PROC_CATEGORY_ZS;
}

bool is_printable(Char c) {
  return c == ' ' || (category(c) != UTF8PROC_CATEGORY_CN && category(c) < UTF8PROC_CATEGORY_ZS);
}

bool is_letter(Char c) { return category(c) >= UTF8PROC_CATEGORY_LU && category(c) <= UTF8PROC_CATEGORY_LO; }
bool is_digit(Char c) { return category(c) == UTF8PROC_CATEGORY_ND; }
bool is_upper(Char c) { return category(c) == UTF8PROC_CATEGORY_LU; }
bool is_lower(Char c) { return category(c) == UTF8PROC_CATEGORY_LL; }

Text upper(TextView text) {
  spend(text.size() / kCharactersPerStep);
  Text result;
  for (const Char c : text) {
    if (c.code() == kSharpS) {
      append(result, "SS", c.origin());
    } else {
      result.emplace_back(utf8proc_toupper(c.code()), c.origin());
    }
  }
  return result;
}

Text lower(TextView text) {
  spend(text.size() / kCharactersPerStep);
  Text result;
  for (size_t i = 0; i < text.size(); ++i) {
    const Char c = text[i];
    const bool is_final_sigma =
        c.code() == kSigma && i > 0 && is_cased(text[i - 1]) && (i + 1 == text.size() || !is_cased(text[i + 1]));
    result.emplace_back(is_final_sigma ? kFinalSigma : utf8proc_tolower(c.code()), c.origin());
    if (c.code() == kDottedI) append(result, "\u0307", c.origin());
  }
  return result;
}

TextView strip_left(TextView text, const Text* characters) {
  while (!text.empty() && is_stripped(text.front(), characters)) text = text.subspan(1);
  return text;
}

TextView strip_right(TextView text, const Text* characters) {
  while (!text.empty() && is_stripped(text.back(), characters)) text = text.first(text.size() - 1);
  return text;
}

Text replace(TextView text, TextView old, TextView with, int64_t most) {
  Text result;
  size_t done = 0;
  for (size_t at = find(text, old); at != kNowhere && most != 0; at = find(text, old, done + (old.empty() ? 1 : 0))) {
    append(result, text.subspan(done, at - done));
    append(result, with);
    done = at + old.size();
    if (most > 0) --most;
  }
  append(result, text.subspan(done));
  return result;
}

Vector<TextView> split_lines(TextView text, bool keep_ends) {
  spend(text.size() / kCharactersPerStep);
  Vector<TextView> lines;
  while (!text.empty()) {
    const size_t size = std::ranges::find_if(text, ends_line) - text.begin();
    const bool is_pair = size + 1 < text.size() && text[size] == '\r' && text[size + 1] == '\n';
    const size_t next = std::min(text.size(), size + (is_pair ? 2 : 1));
    lines.push_back(text.first(keep_ends ? next : size));
    text = text.subspan(next);
  }
  return lines;
}

}  // namespace wick::data::jinja
