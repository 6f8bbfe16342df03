// Turns values into text as Python does. An escape has the origin of the character that it stands for.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "data/chat/value.h"
#include "runtime/quote.h"

namespace wick::data::jinja {
namespace {

using enum Kind;

std::string float_text(double value) {
  if (std::isnan(value)) return "nan";
  const double size = std::abs(value);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  char digits[40];
  std::string text(digits, std::to_chars(std::begin(digits), std::end(digits), value,
                                         is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
                               .ptr);
  return is_fixed && text.find('.') == std::string::npos ? text + ".0" : text;
}

void append_hex(Text& out, std::string_view prefix, int code, int digits, Origin origin) {
  append(out, prefix, origin);
  while (digits-- > 0) out.emplace_back("0123456789abcdef"[(code >> (4 * digits)) & 15], origin);
}

// Appends the escape of a character that is among `characters`, which is the letter at the same place.
bool append_short_escape(Text& out, Char c, std::string_view characters, std::string_view letters) {
  const size_t place = c.code() < 0x80 ? characters.find(static_cast<char>(c.code())) : std::string_view::npos;
  if (place == std::string_view::npos) return false;
  out.insert(out.end(), {Char('\\', c.origin()), Char(letters[place], c.origin())});
  return true;
}

void represent_string(Text& out, const Value& value) {
  const Text& text = value.text();
  const auto has = [&](char c) { return std::find(text.begin(), text.end(), c) != text.end(); };
  const char mark = has('\'') && !has('"') ? '"' : '\'';
  spend(text.size() / 4);
  out.emplace_back(mark, value.origin);
  for (const Char c : text) {
    if (c == mark) out.emplace_back('\\', c.origin());
    if (append_short_escape(out, c, "\\\n\r\t", "\\nrt")) continue;
    if (is_printable(c)) {
      out.push_back(c);
    } else if (c.code() < 0x100) {
      append_hex(out, "\\x", c.code(), 2, c.origin());
    } else {
      append_hex(out, c.code() < 0x10000 ? "\\u" : "\\U", c.code(), c.code() < 0x10000 ? 4 : 8, c.origin());
    }
  }
  out.emplace_back(mark, value.origin);
}

void represent(Text& out, const Value& value) {
  const auto put = [&](std::string_view text) { append(out, text, value.origin); };
  spend(1);
  switch (value.kind) {
    case kUndefined: return put("Undefined");
    case kNone: return put("None");
    case kBool: return put(value.is_true() ? "True" : "False");
    case kInt: return put(concat(value.whole));
    case kFloat: return put(float_text(value.fraction));
    case kString:
      put(value.is_markup ? "Markup(" : "");
      represent_string(out, value);
      return put(value.is_markup ? ")" : "");
    case kList:
    case kTuple:
    case kDict: break;
    default: value.must_be("something to print");  // Python would print a class name, and mostly an address
  }
  const std::string_view brackets = value.is(kList) ? "[]" : value.is(kTuple) ? "()" : "{}";
  put(brackets.substr(0, 1));
  for (const Value& item : value.items()) {
    if (&item != value.items().data()) put(", ");
    if (value.is(kDict)) {
      represent(out, item.items()[0]);
      put(": ");
    }
    represent(out, value.is(kDict) ? item.items()[1] : item);
  }
  if (value.is(kTuple) && value.items().size() == 1) put(",");
  put(brackets.substr(1));
}

struct JsonWriter {
  bool ensure_ascii;
  bool sort_keys;
  Value indent;
  Value comma;
  Value colon;
  Text out{};

  void write_string(const Text& text, Origin origin) {
    spend(text.size() / 4);
    out.emplace_back('"', origin);
    for (const Char c : text) {
      const int code = c.code();
      if (append_short_escape(out, c, "\"\\\n\r\t\b\f", "\"\\nrtbf")) continue;
      if (code >= ' ' && (code < 0x7F || !ensure_ascii)) {
        out.push_back(c);
        continue;
      }
      if (code > 0xFFFF) append_hex(out, "\\u", 0xD800 + ((code - 0x10000) >> 10), 4, c.origin());
      append_hex(out, "\\u", code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code, 4, c.origin());
    }
    out.emplace_back('"', origin);
  }

  void start_line(int level) {
    if (indent.is_null()) return;
    append(out, "\n");
    spend(level);
    for (int i = 0; i < level; ++i) append(out, indent.text());
  }

  static std::string scalar(const Value& value) {
    if (value.is(kNone)) return "null";
    if (value.is(kBool)) return value.is_true() ? "true" : "false";
    if (value.is(kInt)) return concat(value.whole);
    if (!value.is(kFloat)) value.must_be("something that JSON can hold");
    if (std::isinf(value.fraction)) return value.fraction > 0 ? "Infinity" : "-Infinity";
    return std::isnan(value.fraction) ? "NaN" : float_text(value.fraction);
  }

  void write(const Value& value, int level) {
    spend(1);
    if (value.is(kString)) return write_string(value.text(), value.origin);
    if (!value.is_array() && !value.is(kDict)) return append(out, scalar(value), value.origin);
    const bool is_dict = value.is(kDict);
    List items = value.items();
    if (is_dict && sort_keys)
      std::ranges::stable_sort(items, [](const Value& a, const Value& b) { return std::is_lt(compare(a, b)); });
    append(out, is_dict ? "{" : "[", value.origin);
    for (const Value& item : items) {
      if (&item != items.data()) append(out, comma.text());
      start_line(level + 1);
      if (is_dict) {
        const Value& key = item.items()[0];
        write_string(key.is(kString) ? key.text() : text_of(scalar(key), key.origin), value.origin);
        append(out, colon.text());
      }
      write(is_dict ? item.items()[1] : item, level + 1);
    }
    if (!items.empty()) start_line(level);
    append(out, is_dict ? "}" : "]", value.origin);
  }
};

// Takes the digits at the front of a format, if there are any.
std::optional<size_t> take_count(TextView& format) {
  std::optional<size_t> count;
  for (; !format.empty() && format[0].code() >= '0' && format[0].code() <= '9'; format = format.subspan(1))
    count = std::min<size_t>(count.value_or(0) * 10 + (format[0].code() - '0'), INT32_MAX);
  return count;
}

bool take(TextView& format, char c) {
  if (format.empty() || format[0] != c) return false;
  format = format.subspan(1);
  return true;
}

// Takes a conversion such as "05.2f" off the front of a format, and applies it.
void convert(Text& out, TextView& format, const Value& value) {
  const bool is_left = take(format, '-');
  const bool has_zeros = take(format, '0');
  const size_t width = take_count(format).value_or(0);
  const size_t precision = take(format, '.') ? take_count(format).value_or(0) : SIZE_MAX;
  Text text;
  if (take(format, 's')) {
    print(text, value);
    text.resize(std::min(text.size(), precision));
  } else if (take(format, 'r')) {
    represent(text, value);
  } else if (value.is_integer() && take(format, 'd')) {
    append(text, concat(value.whole), value.origin);
  } else if (const bool is_whole = take(format, 'd'); is_whole || take(format, 'f')) {
    char digits[400];
    const auto places = static_cast<int>(is_whole ? 0 : precision == SIZE_MAX ? 6 : std::min<size_t>(precision, 80));
    const double number = is_whole ? std::trunc(value.real()) + 0.0 : value.real();
    append(text, {digits, std::to_chars(digits, std::end(digits), number, std::chars_format::fixed, places).ptr},
           value.origin);
  } else {
    refuse("the format ", quote(utf8_of(format)), " is not supported; wick has s, r, d and f");
  }
  const bool fills = has_zeros && !is_left && value.is_number() && !text.empty();
  const size_t place = is_left ? text.size() : fills && text[0] == '-' ? 1 : 0;
  if (width > text.size())
    text.insert(text.begin() + std::ptrdiff_t(place), width - text.size(), Char(fills ? '0' : ' '));
  append(out, text);
}

// Takes what comes before `end`, and that too.
TextView take_until(TextView& format, char end) {
  const TextView before(format.begin(), std::find(format.begin(), format.end(), end));
  if (before.size() == format.size()) refuse("a format lacks a ", end);
  format = format.subspan(before.size() + 1);
  return before;
}

const Value& value_at(const List& values, size_t index) {
  if (index >= values.size()) refuse("a format has more fields than there are values");
  return values[index];
}

}  // namespace

void print(Text& out, const Value& value) {
  if (value.is(kString)) return append(out, value.text());
  if (!value.is(kUndefined)) represent(out, value);
}

Value to_text(const Value& value) {
  if (value.is(kString)) return value;
  Text text;
  print(text, value);
  return text;
}

Text to_json(const Value& value, const Arguments& arguments) {
  const auto [ascii, indent, separators, sort] = arguments.bind("ensure_ascii", "indent", "separators", "sort_keys");
  JsonWriter writer{ascii.is_true(), sort.is_true(), indent.is_integer() ? apply_operator("*", " ", indent) : indent,
                    indent.is_null() ? ", " : ",", ": "};
  if (!separators.is_null()) {
    if (!separators.is_array() || length(separators) != 2) separators.must_be("a pair of separators");
    writer.comma = separators.items()[0];
    writer.colon = separators.items()[1];
  }
  writer.write(value, 0);
  return std::move(writer.out);
}

Text format_percent(TextView format, const Value& values) {
  const List list = values.is(kTuple) ? values.items() : List{values};
  spend(format.size());
  Text out;
  size_t used = 0;
  while (!format.empty()) {
    const Char c = format[0];
    format = format.subspan(1);
    if (c != '%' || take(format, '%')) {
      out.push_back(c);
    } else if (take(format, '(')) {
      const Value key = take_until(format, ')');
      const std::optional<Value> found = find_item(values, key);
      if (!found) Value::undefined(key).must_be("a value");
      convert(out, format, *found);
    } else {
      convert(out, format, value_at(list, used++));
    }
  }
  if (used < list.size() && !values.is(kDict)) refuse("a format has fewer fields than there are values");
  return out;
}

Text format_braces(TextView format, const Arguments& arguments) {
  spend(format.size());
  Text out;
  for (size_t used = 0; !format.empty();) {
    const Char c = format[0];
    format = format.subspan(1);
    if (c == '}') take(format, '}');
    if (c != '{' || take(format, '{')) {
      out.push_back(c);
      continue;
    }
    const TextView field = take_until(format, '}');
    const TextView name(field.begin(), std::find(field.begin(), field.end(), ':'));
    TextView rest = name;
    const std::optional<size_t> index = name.empty() ? used++ : take_count(rest);
    const auto named = std::ranges::find_if(arguments.named, [&](const auto& each) { return equal(each.first, name); });
    if (named == arguments.named.end() && (!index || !rest.empty()))
      refuse("the format field ", quote(utf8_of(name)), " is neither a number nor an argument's name");
    const Value& value = named != arguments.named.end() ? named->second : value_at(arguments.positional, *index);
    rest = field.subspan(name.size());
    if (take(rest, ':') && value.is_number()) {
      convert(out, rest, value);
    } else {
      print(out, value);
    }
    if (!rest.empty()) refuse("the format ", quote(utf8_of(field)), " is not supported; wick has d and f for numbers");
  }
  return out;
}

Value escape(const Value& value) {
  if (value.is_markup) return value;
  constexpr const char* kEntities[] = {"&amp;", "&lt;", "&gt;", "&#39;", "&#34;"};
  const Value source = to_text(value);
  spend(source.text().size() / 4);
  Text text;
  for (const Char c : source.text()) {
    const size_t place = std::u32string_view(U"&<>'\"").find(static_cast<char32_t>(c.code()));
    if (place == std::u32string_view::npos) {
      text.push_back(c);
    } else {
      append(text, kEntities[place], c.origin());
    }
  }
  Value escaped = std::move(text);
  escaped.is_markup = true;
  return escaped;
}

}  // namespace wick::data::jinja
