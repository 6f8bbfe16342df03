// Cuts JSON into tokens and measures it before the parser sees any, so that the limits cost no memory.
#include "serve/request_scan.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "serve/refusal.h"

namespace wick::serve {
namespace {

// Of the part that becomes a tree.
constexpr size_t kMostTreeBytes = 256 << 10;
constexpr int64_t kMostTreeTokens = 64 << 10;
constexpr size_t kLongestNumber = 1024;
constexpr size_t kLongestEscape = 6;  // for one byte

bool is_space(char c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
bool is_mark(char c) { return c == ',' || c == ':' || c == '[' || c == ']' || c == '{' || c == '}'; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_not_finite(std::string_view word) { return word == "NaN" || word == "Infinity" || word == "-Infinity"; }
double not_finite_number(std::string_view word) {
  return word == "NaN" ? std::nan("") : word == "Infinity" ? HUGE_VAL : -HUGE_VAL;
}

// Takes a string, a mark or a word off the front. It is empty at the end.
std::string_view take_token(std::string_view& text) {
  while (!text.empty() && is_space(text[0])) text.remove_prefix(1);
  size_t end = 1;
  if (text.starts_with('"')) {
    while (end < text.size() && text[end] != '"') end += text[end] == '\\' ? 2 : 1;
    ++end;
  } else if (!text.empty() && !is_mark(text[0])) {
    while (end < text.size() && !is_mark(text[end]) && !is_space(text[end]) && text[end] != '"') ++end;
  }
  const std::string_view token = text.substr(0, end);
  text.remove_prefix(token.size());
  return token;
}

std::string_view next_token(std::string_view text) { return take_token(text); }

// The parser takes longer to start than this takes for a number.
template <class Number>
bool reads_as(std::string_view token, Number& number) {
  if (token.size() > kLongestNumber || !is_digit(token.back())) return false;
  const auto result = std::from_chars(token.data(), token.data() + token.size(), number);
  return result.ec == std::errc() && result.ptr == token.data() + token.size();
}

bool spells(std::string_view token, std::string_view name) {
  if (token.find('\\') != std::string_view::npos) return Json::parse(token) == std::string(name);
  return token.size() == name.size() + 2 && token.substr(1).starts_with(name);
}

// Checks the limits, and gives the text without its spaces, with an offset in place of each value of `bulk`.
std::string outline_of(const std::string_view text, int64_t most_values, std::string_view bulk) {
  if (std::count_if(text.begin(), text.end(), [](char c) { return c != ' ' && is_space(c); }) > most_values)
    refuse(kTooLarge, "the JSON has over ", most_values, " line breaks and tabs");
  std::string outline;
  std::string_view previous;
  std::string_view top_field = "the request";
  int64_t values = 0;
  int64_t tokens = 0;
  int depth = 0;
  int bulk_depth = -1;  // set while a value of `bulk` is passed over
  for (std::string_view rest = text, token; !(token = take_token(rest)).empty(); previous = token) {
    const char c = token[0];
    if (c == ',' && ++values > most_values)
      refuse(kTooLarge, "the JSON has over ", most_values, " values; send tensors as binary data");
    if ((c == '[' || c == '{') && ++depth > kDeepestJson)
      reject("the JSON is nested more than ", kDeepestJson, " deep");
    if ((c == ']' || c == '}') && depth > 0) --depth;
    if (bulk_depth >= 0) {
      if (depth <= bulk_depth) bulk_depth = -1;
      continue;
    }
    if (c == ':' && depth == 1) top_field = previous;
    if (++tokens > kMostTreeTokens || outline.size() + token.size() > kMostTreeBytes)
      reject(printable(top_field.substr(0, 64)), " is too large: the options of a request may have ", kMostTreeBytes,
             " bytes and ", kMostTreeTokens, " tokens of JSON");
    if (!is_mark(c) && !previous.empty() && !is_mark(previous[0])) outline += ' ';
    outline += is_not_finite(token) ? concat('"', token, '"') : std::string(token);
    if (c == ':' && !bulk.empty() && spells(previous, bulk) && next_token(rest) != "null") {
      outline += concat(text.size() - rest.size(), " ");
      bulk_depth = depth;
    }
  }
  return outline;
}

}  // namespace

Json parse_object(std::string_view text, int64_t most_values, std::string_view bulk) {
  Json root = Json::parse(outline_of(text, most_values, bulk));
  root.expect(JsonKind::kObject);
  return root;
}

Bulk::Bulk(std::string_view text, const Json& place, size_t longest_string)
    : name_(place.name()), longest_string_(longest_string) {
  if (place.is_null()) reject(quote(name_), " is missing");
  rest_ = text.substr(place.integer(0, std::ssize(text)));
}

char Bulk::first_inside() const {
  std::string_view rest = rest_;
  return take_token(rest) == "[" && !next_token(rest).empty() ? next_token(rest)[0] : ' ';
}

bool Bulk::is_array() const { return next_token(rest_) == "["; }
bool Bulk::starts_with_number() const { return is_digit(first_inside()) || first_inside() == '-'; }
bool Bulk::starts_with_array() const { return first_inside() == '['; }

int64_t Bulk::for_each(const std::function<void()>& take_item) {
  if (!is_array()) take(name_).expect(JsonKind::kArray);
  std::string_view mark = take_token(rest_);
  if (next_token(rest_) == "]") mark = take_token(rest_);
  int64_t count = 0;
  for (; mark != "]"; ++count) {
    take_item();
    mark = take_token(rest_);
    if (mark != "," && mark != "]") reject("the request is not valid JSON: a comma is missing in ", quote(name_));
  }
  return count;
}

std::string_view Bulk::skip() {
  const std::string_view token = take_token(rest_);
  if (token == "[" || token == "{")
    reject(quote(name_), " cannot hold an ", token == "[" ? "array" : "object", " there");
  if (token.empty() || is_mark(token[0])) reject("the request is not valid JSON: a value is missing in ", quote(name_));
  return token;
}

Json Bulk::parse(std::string_view token, std::string_view name) const {
  if (token.starts_with('"')) {
    const auto check = [this](size_t least, size_t shown) {
      if (least > longest_string_)
        reject("a string of ", shown, " bytes is too long for ", quote(name_), ", which takes ", longest_string_);
    };
    const size_t spelled = std::max<size_t>(token.size(), 2) - 2;
    check(token.find('\\') == std::string_view::npos ? spelled : spelled / kLongestEscape, spelled);
    Json string = Json::parse(token, "", name);
    check(string.text().size(), string.text().size());
    return string;
  }
  if (token.size() > kLongestNumber) reject("a number in ", quote(name_), " is too long");
  return Json::parse(is_not_finite(token) ? concat('"', token, '"') : std::string(token), "", name);
}

Json Bulk::take(std::string_view name) { return parse(skip(), name); }

double Bulk::take_number(std::string_view name) {
  const std::string_view token = skip();
  if (int64_t whole = 0; reads_as(token, whole)) return static_cast<double>(whole);
  if (double number = 0; reads_as(token, number)) return number;
  return is_not_finite(token) ? not_finite_number(token) : as_number(parse(token, name));
}

int64_t Bulk::take_integer(std::string_view name, int64_t lowest, int64_t highest) {
  const std::string_view token = skip();
  if (int64_t whole = 0; reads_as(token, whole) && whole >= lowest && whole <= highest) return whole;
  return parse(token, name).integer(lowest, highest);
}

bool Bulk::take_flag(std::string_view name) {
  const std::string_view token = next_token(rest_);
  return token == "true" || token == "false" ? skip() == "true" : take_integer(name, 0, 1) == 1;
}

void allow_only(const Json& object, std::initializer_list<std::string_view> names,
                const std::function<bool(const Json& field)>& is_off) {
  for (const Json& field : object.fields()) {
    if (!field.is_empty() && std::ranges::count(names, field.name()) == 0 && !(is_off && is_off(field)))
      reject("this server does not implement ", quote(field.name()));
  }
}

double as_number(const Json& value) {
  return value.is(JsonKind::kString) && is_not_finite(value.text()) ? not_finite_number(value.text()) : value.real();
}

}  // namespace wick::serve
