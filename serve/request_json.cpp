// Measures JSON before it is parsed, so that the limits cost a pass over the bytes and no memory.
#include "serve/request_json.h"

#include <cmath>

#include "serve/refusal.h"

namespace wick::serve {
namespace {

// Checks the limits. If the text has numbers that JSON lacks, it gives a copy with those in quotes.
std::string scan(std::string_view text, int64_t most_values) {
  std::string quoted;
  size_t copied = 0;
  int64_t values = 0;
  int64_t breaks = 0;
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      for (++i; i < text.size() && text[i] != '"';) i += text[i] == '\\' ? 2 : 1;
    } else if (c == '[' || c == '{' || c == ',' || c == ':') {
      values += c == ',' ? 1 : 4;  // a container or a field takes that much more memory than a number
      if (values > most_values)
        refuse(kTooLarge, "the JSON has over ", most_values, " values; send tensors as binary data");
      if ((c == '[' || c == '{') && ++depth > kDeepestJson)
        reject("the JSON is nested more than ", kDeepestJson, " deep");
    } else if (c == ']' || c == '}') {
      --depth;
    } else if (c == '\0') {
      reject("the request is not JSON: it holds a zero byte");
    } else if (c > 0 && c < ' ') {
      // The parser keeps these for its error messages, at eight bytes each.
      if (++breaks > most_values) refuse(kTooLarge, "the JSON has over ", most_values, " line breaks and tabs");
    } else if (c == 'N' || c == 'I' || c == '-') {
      for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
        if (!text.substr(i).starts_with(word)) continue;
        if (++values > most_values) refuse(kTooLarge, "the JSON has over ", most_values, " values");
        quoted.append(text.substr(copied, i - copied)).append(concat('"', word, '"'));
        copied = i + word.size();
        i = copied - 1;
        break;
      }
    }
  }
  return copied == 0 ? quoted : quoted.append(text.substr(copied));
}

[[noreturn]] void expected(const std::string& wanted, const Node& value, std::string_view name) {
  if (value.is_null()) reject(quote(name), " is missing");
  const std::string found = value.is_string()      ? quote(value.get_ref<const std::string&>())
                            : value.is_primitive() ? value.dump()
                                                   : concat("an ", value.type_name());
  reject(quote(name), " must be ", wanted, ", not ", found);
}

}  // namespace

Node parse_object(std::string_view text, int64_t most_values) {
  const std::string quoted = scan(text, most_values);
  Node node;
  try {
    node = Node::parse(quoted.empty() ? text : quoted);
  } catch (const Node::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.kind.number] cause"
    reject("the request is not valid JSON: ", printable(message.substr(message.find(' ') + 1, 200)));
  }
  if (!node.is_object()) reject("the request must be a JSON object");
  return node;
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
  if (word != "NaN" && word != "Infinity" && word != "-Infinity") expected("a number", value, name);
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
