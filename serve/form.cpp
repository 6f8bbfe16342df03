// Finds the parts of a whole body. cpp-httplib's own parser loses the first one if its boundary spans two reads.
#include "serve/form.h"

#include <strings.h>

#include <algorithm>

#include "serve/refusal.h"

namespace wick::serve {
namespace {

constexpr size_t kMostParts = 64;
constexpr size_t kLongestPartHead = 8192;
constexpr std::string_view kLineEnd = "\r\n";
constexpr const char* kMalformed = "the form is cut short or malformed";

void skip_blanks(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size())); }

// Takes `start` off the front, if it is there in upper or lower case.
bool take(std::string_view& text, std::string_view start) {
  if (text.size() < start.size() || strncasecmp(text.data(), start.data(), start.size()) != 0) return false;
  text.remove_prefix(start.size());
  return true;
}

// Takes all up to and with `end` off the front, and gives what was before it.
std::string_view take_until(std::string_view& text, std::string_view end) {
  const size_t size = text.find(end);
  if (size == std::string_view::npos) reject(kMalformed);
  const std::string_view taken = text.substr(0, size);
  text.remove_prefix(size + end.size());
  return taken;
}

// Of a header such as `form-data; name="file"; filename=a.wav`. Empty if it is missing.
std::string_view parameter(std::string_view header, std::string_view key) {
  for (size_t at = header.find(';'); at != std::string_view::npos; at = header.find(';')) {
    header.remove_prefix(at + 1);
    skip_blanks(header);
    const bool is_wanted = take(header, concat(key, "="));
    if (!is_wanted) take_until(header, "=");
    const std::string_view value =
        take(header, "\"") ? take_until(header, "\"") : header.substr(0, header.find_first_of("; \t"));
    if (is_wanted) return value;
  }
  return {};
}

// Takes a part's headers and the empty line after them off the front.
std::string take_name(std::string_view& text) {
  const size_t before = text.size();
  std::string_view name;
  for (std::string_view line; !(line = take_until(text, kLineEnd)).empty();) {
    if (before - text.size() > kLongestPartHead) reject("a part's headers are over ", kLongestPartHead, " bytes long");
    if (take(line, "Content-Disposition:")) name = parameter(line, "name");
  }
  if (name.empty()) reject("a part of the form has no name");
  return std::string(name);
}

}  // namespace

std::vector<FormPart> split_form(std::string_view type, std::string_view body) {
  const std::string_view boundary = parameter(type, "boundary");
  if (boundary.empty()) reject("the form's Content-Type has no boundary");
  const std::string delimiter = concat(kLineEnd, "--", boundary);
  // The first needs no line break before it, and whatever does come before it is a comment.
  const std::string_view bare = std::string_view(delimiter).substr(kLineEnd.size());
  take_until(body, body.starts_with(bare) ? bare : delimiter);

  std::vector<FormPart> parts;
  while (!take(body, "--")) {
    skip_blanks(body);
    if (!take(body, kLineEnd)) reject(kMalformed);
    if (parts.size() == kMostParts) reject("the form has more than ", kMostParts, " parts");
    parts.push_back({take_name(body), take_until(body, delimiter)});
  }
  return parts;
}

}  // namespace wick::serve
