// Cuts JSON into tokens and measures it before the parser sees any, so that the limits cost no memory.
#include "serve/request_json.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <set>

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

Node parse(std::string_view text, const Node::parser_callback_t& callback = nullptr) {
  if (text.find('\0') != std::string_view::npos) reject("the request is not JSON: it holds a zero byte");
  try {
    return Node::parse(text, callback);
  } catch (const Node::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.kind.number] parse error at place: cause"
    const size_t cause = message.find(error.id == 101 ? ": " : "] ") + 2;
    reject("the request is not valid JSON: ", printable(message.substr(cause, 200)));
  }
}

bool spells(std::string_view token, std::string_view name) {
  if (token.find('\\') != std::string_view::npos) return parse(token) == Node(name);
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

[[noreturn]] void expected(const std::string& wanted, const Node& value, std::string_view name) {
  if (value.is_null()) reject(quote(name), " is missing");
  const std::string found = value.is_string()      ? quote(value.get_ref<const std::string&>())
                            : value.is_primitive() ? value.dump()
                                                   : concat("an ", value.type_name());
  reject(quote(name), " must be ", wanted, ", not ", found);
}

}  // namespace

Node parse_object(std::string_view text, int64_t most_values, std::string_view bulk) {
  std::vector<std::set<std::string>> names;  // of the objects that are open
  const auto refuse_repeats = [&names](int /*depth*/, Node::parse_event_t event, const Node& parsed) {
    if (event == Node::parse_event_t::object_start) names.emplace_back();
    if (event == Node::parse_event_t::object_end) names.pop_back();
    if (event == Node::parse_event_t::key && !names.back().insert(parsed.get<std::string>()).second)
      reject("the field ", quote(parsed.get<std::string>()), " comes twice");
    return true;
  };
  Node node = parse(outline_of(text, most_values, bulk), refuse_repeats);
  if (!node.is_object()) reject("the request must be a JSON object");
  return node;
}

Bulk::Bulk(std::string_view text, const Node& place, std::string_view name, size_t longest_string)
    : rest_(text.substr(as_integer(place, name, 0, std::ssize(text)))), name_(name), longest_string_(longest_string) {}

char Bulk::first_inside() const {
  std::string_view rest = rest_;
  return take_token(rest) == "[" && !next_token(rest).empty() ? next_token(rest)[0] : ' ';
}

bool Bulk::is_array() const { return next_token(rest_) == "["; }
bool Bulk::starts_with_number() const { return is_digit(first_inside()) || first_inside() == '-'; }
bool Bulk::starts_with_array() const { return first_inside() == '['; }

int64_t Bulk::for_each(const std::function<void()>& take_item) {
  if (!is_array()) expected("an array", take(), name_);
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

Node Bulk::take() {
  const std::string_view token = skip();
  if (token.starts_with('"')) {
    const auto check = [this](size_t least, size_t shown) {
      if (least > longest_string_)
        reject("a string of ", shown, " bytes is too long for ", quote(name_), ", which takes ", longest_string_);
    };
    const size_t spelled = std::max<size_t>(token.size(), 2) - 2;
    check(token.find('\\') == std::string_view::npos ? spelled : spelled / kLongestEscape, spelled);
    Node string = parse(token);
    check(string.get_ref<const std::string&>().size(), string.get_ref<const std::string&>().size());
    return string;
  }
  if (token.size() > kLongestNumber) reject("a number in ", quote(name_), " is too long");
  // The parser takes longer to start than these take for a number.
  const char* end = token.data() + token.size();
  const auto reads = [&](auto& number) {
    const auto result = std::from_chars(token.data(), end, number);
    return result.ec == std::errc() && result.ptr == end;
  };
  if (int64_t whole = 0; reads(whole)) return whole;
  if (double number = 0; is_digit(token.back()) && reads(number)) return number;
  return is_not_finite(token) ? Node(token) : parse(token);
}

void allow_only(const Node& object, std::initializer_list<std::string_view> names) {
  for (const auto& item : object.items()) {
    if (!item.value().empty() && item.value() != Node("") && std::count(names.begin(), names.end(), item.key()) == 0)
      reject("this server does not implement ", quote(item.key()));
  }
}

const Node& field(const Node& object, const char* name) {
  static const Node missing;
  const auto found = object.find(name);
  return found == object.end() ? missing : *found;
}

std::string as_text(const Node& value, std::string_view name) {
  if (!value.is_string()) expected("a string", value, name);
  return value.get<std::string>();
}

bool as_flag(const Node& value, std::string_view name, bool otherwise) {
  if (!value.is_null() && !value.is_boolean()) expected("true or false", value, name);
  return value.is_null() ? otherwise : value.get<bool>();
}

int64_t as_integer(const Node& value, std::string_view name, int64_t lowest, int64_t highest) {
  const bool is_whole = value.is_number_float() ? std::abs(value.get<double>()) < 0x1p53 &&
                                                      value.get<double>() == std::floor(value.get<double>())
                        : value.is_number_unsigned() ? value.get<uint64_t>() <= INT64_MAX
                                                     : value.is_number_integer();
  if (!is_whole || value.get<int64_t>() < lowest || value.get<int64_t>() > highest) {
    expected(concat("a whole number from ", lowest, " to ", highest), value, name);
  }
  return value.get<int64_t>();
}

double as_number(const Node& value, std::string_view name) {
  if (value.is_number()) return value.get<double>();
  const std::string_view word = value.is_string() ? std::string_view(value.get_ref<const std::string&>()) : "";
  if (!is_not_finite(word)) expected("a number", value, name);
  return word == "NaN" ? std::nan("") : word == "Infinity" ? HUGE_VAL : -HUGE_VAL;
}

const Node& as_array(const Node& value, std::string_view name) {
  if (!value.is_array()) expected("an array", value, name);
  return value;
}

const Node& as_object(const Node& value, std::string_view name) {
  if (!value.is_null() && !value.is_object()) expected("an object", value, name);
  return value;
}

}  // namespace wick::serve
