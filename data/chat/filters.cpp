// Jinja's filters and tests, with Transformers' tojson.
#include <charconv>
#include <cmath>

#include "data/chat/builtins.h"

namespace wick::data::jinja {
namespace {

using enum Kind;
using Self = const Value&;
using Given = const Arguments&;

Value by_method(std::string_view name, Self input, Given arguments) {
  return call_method(to_text(input), name, arguments);
}

Value markup(Self input, Given /*arguments*/) {
  Value text = to_text(input);
  text.is_markup = true;
  return text;
}

Value or_default(Self input, Given arguments) {
  const auto [other, if_false] = arguments.bind("default_value", "boolean");
  return input.is(kUndefined) || (if_false.is_true() && !input.is_true()) ? other.value_or("") : input;
}

Value replace_parts(Self input, Given arguments) {
  const auto [old, with, count] = arguments.bind("old", "new", "count");
  return by_method("replace", input, {{to_text(old), to_text(with), count.is_null() ? -1 : count}});
}

// Unlike the method, it starts words only after white space, a hyphen or an opening bracket.
Value title(Self input, Given /*arguments*/) {
  const Value source = to_text(input);
  Text text;
  bool starts_word = true;
  for (const Char& c : source.text()) {
    append(text, starts_word ? upper({&c, 1}) : lower({&c, 1}));
    starts_word = is_space(c) || c == '-' || c == '(' || c == '{' || c == '[' || c == '<';
  }
  return text;
}

Value indent(Self input, Given arguments) {
  const auto [width, first, blank] = arguments.bind("width", "first", "blank");
  const Value margin = width.is(kString) ? width : apply_operator("*", " ", width.value_or(4));
  const Value source = apply_operator("+", input, "\n");
  Text text;
  for (const TextView line : split_lines(source.text(), false)) {
    const bool is_first = line.data() == source.text().data();
    if (!is_first) append(text, "\n");
    if (is_first ? first.is_true() : blank.is_true() || !line.empty()) append(text, margin.text());
    append(text, line);
  }
  return text;
}

Value truncate(Self input, Given arguments) {
  const auto [most, cuts_words, given_end, leeway] = arguments.bind("length", "killwords", "end", "leeway");
  const Value size = most.value_or(255);
  const Value end = given_end.value_or("...");
  if (std::is_lteq(compare(length(input), apply_operator("+", size, leeway.is_null() ? 5 : leeway)))) return input;
  Value kept = slice(input, 0, apply_operator("-", size, length(end)), {});
  if (!cuts_words.is_true()) kept = get_item(call_method(kept, "rsplit", {{" ", 1}}), 0);
  return apply_operator("+", kept, end);
}

Value count_words(Self input, Given /*arguments*/) {
  const Value source = to_text(input);
  spend(source.text().size() / 8);
  int64_t words = 0;
  bool in_word = false;
  for (const Char c : source.text()) {
    const bool was_in_word = std::exchange(in_word, is_letter(c) || is_digit(c) || c == '_');
    words += in_word && !was_in_word ? 1 : 0;
  }
  return words;
}

Value format(Self input, Given arguments) {
  const bool has_names = !arguments.named.empty();
  return format_percent(to_text(input).text(),
                        has_names ? call_function("dict", arguments) : Value(arguments.positional, kTuple));
}

// Numbers

template <class Number, class... Base>
std::optional<Number> read_number(const Value& text, Base... base) {
  const std::string digits = utf8_of(strip_right(strip_left(text.text())));
  const char* end = digits.data() + digits.size();
  Number number{};
  const auto [stop, error] = std::from_chars(digits.data() + (digits.starts_with('+') ? 1 : 0), end, number, base...);
  return stop == end && error == std::errc() ? std::optional(number) : std::nullopt;
}

std::optional<double> real_of(const Value& value) {
  if (value.is(kString)) return read_number<double>(value);
  return value.is_number() || value.is(kUndefined) ? std::optional(value.real()) : std::nullopt;
}

Value with_origin(Value number, const Value& source) {
  number.origin = source.origin;
  return number;
}

Value to_float(Self input, Given arguments) {
  const std::optional<double> real = real_of(input);
  return real ? with_origin(*real, input) : arguments.bind("default")[0].value_or(0.0);
}

Value to_int(Self input, Given arguments) {
  const auto [otherwise, base] = arguments.bind("default", "base");
  std::optional<int64_t> whole;
  if (input.is_integer()) whole = input.whole;
  if (input.is(kString))
    whole = read_number<int64_t>(input, static_cast<int>(std::clamp<int64_t>(base.value_or(10).integer(), 2, 36)));
  if (const std::optional<double> real = real_of(input); !whole && real && std::isfinite(*real)) {
    if (std::abs(*real) >= 0x1p63) refuse("an integer does not fit 64 bits");
    whole = static_cast<int64_t>(*real);
  }
  return whole ? with_origin(*whole, input) : otherwise.value_or(0);
}

Value absolute(Self input, Given /*arguments*/) { return input.real() < 0 ? apply_operator("-", 0, input) : input; }

Value round_number(Self input, Given arguments) {
  const auto [precision, method] = arguments.bind("precision", "method");
  const int64_t places = precision.value_or(0).integer();
  const double scale = std::pow(10.0, static_cast<double>(places));
  if (is_string(method, "ceil")) return std::ceil(input.real() * scale) / scale;
  if (is_string(method, "floor")) return std::floor(input.real() * scale) / scale;
  if (places < 0) {
    const Value rounded = std::nearbyint(input.real() * scale) * std::pow(10.0, -static_cast<double>(places));
    return input.is_integer() ? to_int(rounded, {}) : rounded;
  }
  // Printing rounds the exact value, where scaling would round it twice.
  return input.is_integer() ? input : to_float(format_percent(text_of(concat("%.", places, 'f')), input), {});
}

// Sequences

// An item's part at a path such as "function.name". `otherwise` stands for what is missing on the way.
Value part_at(Value item, const Value& path, const Value& otherwise = {}) {
  if (path.is_null()) return item;
  const Value steps = by_method("split", path, {{"."}});
  for (const Value& step : steps.items()) {
    const std::optional<int64_t> index = read_number<int64_t>(step);
    item = get_item(item, index ? Value(*index) : step);
    if (item.is(kUndefined) && !otherwise.is_null()) item = otherwise;
  }
  return item;
}

// Pairs of a key to order by and the item.
List with_keys(Self input, const Value& path, const Value& case_sensitive) {
  const Value list = to_list(input);
  List pairs;
  for (const Value& item : list.items()) {
    const Value key = part_at(item, path);
    pairs.push_back(Value::pair(key.is(kString) && !case_sensitive.is_true() ? lower(key.text()) : key, item));
  }
  return pairs;
}

Value sorted(List pairs, bool descending) {
  std::ranges::stable_sort(pairs, [&](const Value& a, const Value& b) {
    const Value& x = a.items()[0];
    const Value& y = b.items()[0];
    return !equal(x, y) && std::is_lt(descending ? compare(y, x) : compare(x, y));
  });
  for (Value& pair : pairs) pair = Value(pair.items()[1]);
  return pairs;
}

Value sort(Self input, Given arguments) {
  const auto [descending, case_sensitive, path] = arguments.bind("reverse", "case_sensitive", "attribute");
  if (!path.is(kString)) return sorted(with_keys(input, path, case_sensitive), descending.is_true());
  // The sort is stable, so with "a,b" the last key goes first.
  const Value paths = slice(call_method(path, "split", {{","}}), {}, {}, -1);
  Value list = input;
  for (const Value& one : paths.items()) list = sorted(with_keys(list, one, case_sensitive), descending.is_true());
  return list;
}

Value sort_dict(Self input, Given arguments) {
  const auto [case_sensitive, by, descending] = arguments.bind("case_sensitive", "by", "reverse");
  return sorted(with_keys(call_method(input, "items", {}), is_string(by, "value") ? 1 : 0, case_sensitive),
                descending.is_true());
}

Value extreme(Self input, Given arguments, bool largest) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  return get_item(sorted(with_keys(input, path, case_sensitive), largest), 0);
}

Value unique(Self input, Given arguments) {
  const auto [case_sensitive, path] = arguments.bind("case_sensitive", "attribute");
  List seen;
  List items;
  for (const Value& pair : with_keys(input, path, case_sensitive)) {
    if (std::ranges::any_of(seen, [&](const Value& key) { return equal(key, pair.items()[0]); })) continue;
    seen.push_back(pair.items()[0]);
    items.push_back(pair.items()[1]);
  }
  return {std::move(items), kGenerator};
}

Value join_items(Self input, Given arguments) {
  const auto [separator, path] = arguments.bind("d", "attribute");
  List texts = to_list(input).items();
  for (Value& item : texts) item = to_text(part_at(item, path));
  return by_method("join", separator, {{Value(std::move(texts))}});
}

Value sum(Self input, Given arguments) {
  const auto [path, start] = arguments.bind("attribute", "start");
  const Value list = to_list(input);
  Value total = start.value_or(0);
  for (const Value& item : list.items()) total = apply_operator("+", total, part_at(item, path));
  return total;
}

Value batch(Self input, Given arguments) {
  const auto [count, fill] = arguments.bind("linecount", "fill_with");
  const int64_t size = std::clamp<int64_t>(count.integer(), 1, INT32_MAX);
  const Value list = to_list(input);
  List rows;
  for (int64_t start = 0; start < std::ssize(list.items()); start += size) {
    List row = slice(list, start, start + size, {}).items();
    if (!fill.is_null()) row.resize(size, fill);
    rows.emplace_back(std::move(row));
  }
  return {std::move(rows), kGenerator};
}

Value reverse(Self input, Given /*arguments*/) {
  if (input.is(kString)) return slice(input, {}, {}, -1);
  return {slice(to_list(input), {}, {}, -1).items(), input.is(kGenerator) ? kList : kGenerator};
}

Value dict_items(Self input, Given /*arguments*/) {
  if (!input.is(kDict) && !input.is(kUndefined)) input.must_be("a dict");
  return {input.is(kDict) ? input.items() : List(), kGenerator};
}

// Takes the first argument, which says what to do with the others.
Value shift(Arguments& arguments) {
  if (arguments.positional.empty()) return {};
  Value first = arguments.positional[0];
  arguments.positional.erase(arguments.positional.begin());
  return first;
}

// As in Jinja, none counts as no items here.
List items_if_any(Self input) { return input.is_true() ? to_list(input).items() : List(); }

Value map(Self input, Given arguments) {
  Arguments rest = arguments;
  const Value filter = shift(rest);
  List items = items_if_any(input);
  for (Value& item : items) {
    if (filter.is_given()) {
      item = apply_filter(utf8_of(filter.text()), item, rest);
      continue;
    }
    const auto [path, otherwise] = rest.bind("attribute", "default");
    item = part_at(item, path, otherwise);
  }
  return {std::move(items), kGenerator};
}

Value select(Self input, Given arguments, bool by_attribute, bool keeps) {
  Arguments rest = arguments;
  const Value path = by_attribute ? shift(rest) : Value();
  const Value test = shift(rest);
  List items = items_if_any(input);
  std::erase_if(items, [&](const Value& item) {
    const Value part = part_at(item, path);
    return (test.is_given() ? apply_test(utf8_of(test.text()), part, rest) : part.is_true()) != keeps;
  });
  return {std::move(items), kGenerator};
}

constexpr Builtin kFilters[] = {
    {"abs", absolute},
    {"batch", batch},
    {"capitalize", [](Self s, Given a) { return by_method("capitalize", s, a); }},
    {"center", [](Self s, Given a) { return by_method("center", s, {{a.bind("width")[0].value_or(80)}}); }},
    {"count", [](Self s, Given) { return Value(length(s)); }},
    {"d", or_default},
    {"default", or_default},
    {"dictsort", sort_dict},
    {"e", [](Self s, Given) { return escape(s); }},
    {"escape", [](Self s, Given) { return escape(s); }},
    {"first", [](Self s, Given) { return get_item(s.is(kString) ? s : to_list(s), 0); }},
    {"float", to_float},
    {"format", format},
    {"indent", indent},
    {"int", to_int},
    {"items", dict_items},
    {"join", join_items},
    {"last", [](Self s, Given) { return get_item(s.is(kString) ? s : to_list(s), -1); }},
    {"length", [](Self s, Given) { return Value(length(s)); }},
    {"list", [](Self s, Given) { return to_list(s); }},
    {"lower", [](Self s, Given a) { return by_method("lower", s, a); }},
    {"map", map},
    {"max", [](Self s, Given a) { return extreme(s, a, true); }},
    {"min", [](Self s, Given a) { return extreme(s, a, false); }},
    {"reject", [](Self s, Given a) { return select(s, a, false, false); }},
    {"rejectattr", [](Self s, Given a) { return select(s, a, true, false); }},
    {"replace", replace_parts},
    {"reverse", reverse},
    {"round", round_number},
    {"safe", markup},
    {"select", [](Self s, Given a) { return select(s, a, false, true); }},
    {"selectattr", [](Self s, Given a) { return select(s, a, true, true); }},
    {"sort", sort},
    {"string", [](Self s, Given) { return to_text(s); }},
    {"sum", sum},
    {"title", title},
    {"tojson", [](Self s, Given a) { return Value(to_json(s, a)); }},
    {"trim", [](Self s, Given a) { return by_method("strip", s, a); }},
    {"truncate", truncate},
    {"unique", unique},
    {"upper", [](Self s, Given a) { return by_method("upper", s, a); }},
    {"wordcount", count_words},
};

// Tests

template <Kind... kinds>
Value is_of(Self input, Given /*arguments*/) {
  return (input.is(kinds) || ...);
}

Value by_operator(std::string_view name, Self input, Given arguments) {
  return apply_operator(name, input, arguments.bind("other")[0]);
}

Value is_same(Self input, Given arguments) {
  const auto [other] = arguments.bind("other");
  return input.kind == other.kind && input.data == other.data && equal(input, other);
}

constexpr Builtin kTests[] = {
    {"!=", [](Self s, Given a) { return by_operator("!=", s, a); }},
    {"<", [](Self s, Given a) { return by_operator("<", s, a); }},
    {"<=", [](Self s, Given a) { return by_operator("<=", s, a); }},
    {"==", [](Self s, Given a) { return by_operator("==", s, a); }},
    {">", [](Self s, Given a) { return by_operator(">", s, a); }},
    {">=", [](Self s, Given a) { return by_operator(">=", s, a); }},
    {"boolean", is_of<kBool>},
    {"callable", is_of<kUndefined, kFunction, kLoop, kMacro>},
    {"defined", [](Self s, Given) { return Value(!s.is(kUndefined)); }},
    {"divisibleby", [](Self s, Given a) { return Value(equal(by_operator("%", s, a), 0)); }},
    {"eq", [](Self s, Given a) { return by_operator("==", s, a); }},
    {"equalto", [](Self s, Given a) { return by_operator("==", s, a); }},
    {"escaped", [](Self s, Given) { return Value(s.is_markup); }},
    {"even", [](Self s, Given) { return Value(equal(apply_operator("%", s, 2), 0)); }},
    {"false", [](Self s, Given) { return Value(s.is(kBool) && !s.is_true()); }},
    {"float", is_of<kFloat>},
    {"ge", [](Self s, Given a) { return by_operator(">=", s, a); }},
    {"greaterthan", [](Self s, Given a) { return by_operator(">", s, a); }},
    {"gt", [](Self s, Given a) { return by_operator(">", s, a); }},
    {"in", [](Self s, Given a) { return by_operator("in", s, a); }},
    {"integer", is_of<kInt>},
    {"iterable", is_of<kUndefined, kString, kList, kTuple, kView, kGenerator, kDict>},
    {"le", [](Self s, Given a) { return by_operator("<=", s, a); }},
    {"lessthan", [](Self s, Given a) { return by_operator("<", s, a); }},
    {"lower", [](Self s, Given a) { return by_method("islower", s, a); }},
    {"lt", [](Self s, Given a) { return by_operator("<", s, a); }},
    {"mapping", is_of<kDict>},
    {"ne", [](Self s, Given a) { return by_operator("!=", s, a); }},
    {"none", is_of<kNone>},
    {"number", is_of<kBool, kInt, kFloat>},
    {"odd", [](Self s, Given) { return Value(equal(apply_operator("%", s, 2), 1)); }},
    {"sameas", is_same},
    {"sequence", is_of<kUndefined, kString, kList, kTuple, kDict>},
    {"string", is_of<kString>},
    {"true", [](Self s, Given) { return Value(s.is(kBool) && s.is_true()); }},
    {"undefined", is_of<kUndefined>},
    {"upper", [](Self s, Given a) { return by_method("isupper", s, a); }},
};

}  // namespace

Value apply_filter(std::string_view name, const Value& input, const Arguments& arguments) {
  spend(2);
  // With map('map', 'map', ...), each argument would be a level of recursion.
  if (name == "map" && arguments.positional.size() > 16) refuse("map has too many arguments");
  return find_builtin(kFilters, "filter", name).run(input, arguments);
}

bool apply_test(std::string_view name, const Value& input, const Arguments& arguments) {
  spend(2);
  return find_builtin(kTests, "test", name).run(input, arguments).is_true();
}

}  // namespace wick::data::jinja
