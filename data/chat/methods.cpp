// The methods of Python's strings, lists and dicts that change nothing, and the global functions.
#include <ctime>

#include "data/chat/builtins.h"

namespace wick::data::jinja {
namespace {

using enum Kind;
using Self = const Value&;
using Given = const Arguments&;

constexpr int64_t kLongestRange = 100'000;  // as in Jinja's sandbox

// Jinja's sandbox hides these, even from a dict that has such a key.
constexpr std::string_view kMutators[] = {"clear", "pop", "popitem", "setdefault", "update"};

Value strip(Self self, Given arguments, bool left, bool right) {
  const auto [given] = arguments.bind("chars");
  const Text* characters = given.is_null() ? nullptr : &given.text();
  const TextView text = left ? strip_left(self.text(), characters) : self.text();
  return right ? strip_right(text, characters) : text;
}

List split_text(TextView text, const Value& separator, int64_t most) {
  const bool at_space = separator.is_null();
  if (!at_space && separator.text().empty()) refuse("the separator is empty");
  List parts;
  while (true) {
    if (at_space) text = strip_left(text);
    if (at_space && text.empty()) return parts;
    const size_t end = std::ssize(parts) == most ? kNowhere
                       : at_space                ? std::ranges::find_if(text, is_space) - text.begin()
                                                 : find(text, separator.text());
    parts.emplace_back(text.first(std::min(end, text.size())));
    if (end == kNowhere) return parts;
    text = text.subspan(end + (at_space ? 0 : separator.text().size()));
  }
}

Value split(Self self, Given arguments) {
  const auto [separator, most] = arguments.bind("sep", "maxsplit");
  return split_text(self.text(), separator, most.value_or(-1).integer());
}

Value reversed(const Value& value) { return slice(value, {}, {}, -1); }

Value split_from_right(Self self, Given arguments) {
  const auto [separator, most] = arguments.bind("sep", "maxsplit");
  List parts = split_text(reversed(self).text(), separator.is_null() ? separator : reversed(separator),
                          most.value_or(-1).integer());
  for (Value& part : parts) part = reversed(part);
  return reversed(std::move(parts));
}

Value partition(Self self, Given arguments, bool from_right) {
  const auto [separator] = arguments.bind("sep");
  const TextView text = self.text();
  const size_t size = separator.text().size();
  const size_t at = from_right ? find_last(text, separator.text()) : find(text, separator.text());
  if (at == kNowhere) return {from_right ? List{"", "", self} : List{self, "", ""}, kTuple};
  return {List{text.first(at), text.subspan(at, size), text.subspan(at + size)}, kTuple};
}

// The part of a string that a method with `start` and `end` looks at.
Value between(Self self, const Value& start, const Value& end) {
  return start.is_null() && end.is_null() ? self : slice(self, start, end, {});
}

bool has_at_end(TextView text, TextView part, bool at_start) {
  return part.size() <= text.size() && starts_with(at_start ? text : text.last(part.size()), part);
}

Value has_affix(Self self, Given arguments, bool at_start) {
  const auto [affix, start, end] = arguments.bind("affix", "start", "end");
  const Value text = between(self, start, end);
  return std::ranges::any_of(affix.is(kTuple) ? affix.items() : List{affix},
                             [&](const Value& part) { return has_at_end(text.text(), part.text(), at_start); });
}

Value remove_affix(Self self, Given arguments, bool at_start) {
  const auto [affix] = arguments.bind("affix");
  const TextView text = self.text();
  if (!has_at_end(text, affix.text(), at_start)) return self;
  return text.subspan(at_start ? affix.text().size() : 0, text.size() - affix.text().size());
}

Value position(Self self, Given arguments, bool last) {
  const auto [part, start, end] = arguments.bind("sub", "start", "end");
  const Value text = between(self, start, end);
  const size_t at = last ? find_last(text.text(), part.text()) : find(text.text(), part.text());
  if (at == kNowhere) return -1;
  return at + length(self) - length(between(self, start, {}));
}

Value found(const Value& place) {
  if (place.whole < 0) refuse("index() does not find its argument");
  return place;
}

Value count_parts(Self self, Given arguments) {
  const auto [part, start, end] = arguments.bind("sub", "start", "end");
  const Value text = between(self, start, end);
  return part.text().empty() ? length(text) + 1 : split_text(text.text(), part, -1).size() - 1;
}

Value join_texts(Self self, Given arguments) {
  const Value list = to_list(arguments.bind("iterable")[0]);
  Text text;
  for (const Value& item : list.items()) {
    if (&item != list.items().data()) append(text, self.text());
    append(text, item.text());
  }
  return text;
}

// In lower case, but for the first character, and with `each_word` every one that follows no letter.
Value capitalize(Self self, bool each_word) {
  Text result;
  for (TextView rest = self.text(); !rest.empty();) {
    const auto is_uncased = [](Char c) { return !is_upper(c) && !is_lower(c); };
    const size_t size = each_word ? std::ranges::find_if(rest, is_uncased) - rest.begin() + 1 : rest.size();
    const TextView word = rest.first(std::min(size, rest.size()));
    append(result, upper(word.first(1)));
    append(result, TextView(lower(word)).subspan(lower(word.first(1)).size()));
    rest = rest.subspan(word.size());
  }
  return result;
}

template <class Holds>
Value all_are(Self self, const Holds& holds) {
  spend(self.text().size() / 8);
  return !self.text().empty() && std::ranges::all_of(self.text(), holds);
}

Value has_case(Self self, bool (*wanted)(Char), bool (*other)(Char)) {
  spend(self.text().size() / 8);
  return std::ranges::any_of(self.text(), wanted) && std::ranges::none_of(self.text(), other);
}

// `left` of every two characters that are missing go before the text.
Value pad(Self self, Given arguments, int left) {
  const auto [given, fill] = arguments.bind("width", "fillchar");
  const int64_t width = std::max<int64_t>(given.integer(), 0);
  const int64_t missing = std::max<int64_t>(width - std::ssize(self.text()), 0);
  const int64_t before = left == 1 ? missing / 2 + (missing & width & 1) : missing * (left / 2);
  const Value filler = fill.value_or(" ");
  return apply_operator("~", apply_operator("~", apply_operator("*", filler, before), self),
                        apply_operator("*", filler, missing - before));
}

Value fill_zeros(Self self, Given arguments) {
  const int sign = has_at_end(self.text(), text_of("-"), true) || has_at_end(self.text(), text_of("+"), true) ? 1 : 0;
  const Value width = apply_operator("-", arguments.bind("width")[0], sign);
  return apply_operator("~", slice(self, 0, sign, {}), pad(slice(self, sign, {}, {}), {{width, "0"}}, 2));
}

Value replace_parts(Self self, Given arguments) {
  const auto [old, with, count] = arguments.bind("old", "new", "count");
  return replace(self.text(), old.text(), with.text(), count.value_or(-1).integer());
}

Value lines(Self self, Given arguments) {
  const Vector<TextView> parts = split_lines(self.text(), arguments.bind("keepends")[0].is_true());
  return List(parts.begin(), parts.end());
}

constexpr Builtin kStringMethods[] = {
    {"capitalize", [](Self s, Given) { return capitalize(s, false); }},
    {"center", [](Self s, Given a) { return pad(s, a, 1); }},
    {"count", count_parts},
    {"endswith", [](Self s, Given a) { return has_affix(s, a, false); }},
    {"find", [](Self s, Given a) { return position(s, a, false); }},
    {"format", [](Self s, Given a) { return Value(format_braces(s.text(), a)); }},
    {"index", [](Self s, Given a) { return found(position(s, a, false)); }},
    {"isalnum", [](Self s, Given) { return all_are(s, [](Char c) { return is_letter(c) || is_digit(c); }); }},
    {"isalpha", [](Self s, Given) { return all_are(s, is_letter); }},
    {"isdigit", [](Self s, Given) { return all_are(s, is_digit); }},
    {"islower", [](Self s, Given) { return has_case(s, is_lower, is_upper); }},
    {"isspace", [](Self s, Given) { return all_are(s, is_space); }},
    {"isupper", [](Self s, Given) { return has_case(s, is_upper, is_lower); }},
    {"join", join_texts},
    {"ljust", [](Self s, Given a) { return pad(s, a, 0); }},
    {"lower", [](Self s, Given) { return Value(lower(s.text())); }},
    {"lstrip", [](Self s, Given a) { return strip(s, a, true, false); }},
    {"partition", [](Self s, Given a) { return partition(s, a, false); }},
    {"removeprefix", [](Self s, Given a) { return remove_affix(s, a, true); }},
    {"removesuffix", [](Self s, Given a) { return remove_affix(s, a, false); }},
    {"replace", replace_parts},
    {"rfind", [](Self s, Given a) { return position(s, a, true); }},
    {"rindex", [](Self s, Given a) { return found(position(s, a, true)); }},
    {"rjust", [](Self s, Given a) { return pad(s, a, 2); }},
    {"rpartition", [](Self s, Given a) { return partition(s, a, true); }},
    {"rsplit", split_from_right},
    {"rstrip", [](Self s, Given a) { return strip(s, a, false, true); }},
    {"split", split},
    {"splitlines", lines},
    {"startswith", [](Self s, Given a) { return has_affix(s, a, true); }},
    {"strip", [](Self s, Given a) { return strip(s, a, true, true); }},
    {"title", [](Self s, Given) { return capitalize(s, true); }},
    {"upper", [](Self s, Given) { return Value(upper(s.text())); }},
    {"zfill", fill_zeros},
};

Value count_items(Self self, Given arguments) {
  const Value wanted = arguments.bind("value")[0];
  return int64_t{std::ranges::count_if(self.items(), [&](const Value& item) { return equal(item, wanted); })};
}

Value index_of_item(Self self, Given arguments) {
  const Value wanted = arguments.bind("value")[0];
  const auto place = std::ranges::find_if(self.items(), [&](const Value& item) { return equal(item, wanted); });
  return found(place == self.items().end() ? int64_t{-1} : int64_t{place - self.items().begin()});
}

constexpr Builtin kListMethods[] = {
    {"copy", [](Self s, Given) { return s; }},
    {"count", count_items},
    {"index", index_of_item},
};

Value column(Self dict, int index) {
  List items;
  for (const Value& pair : dict.items()) items.push_back(pair.items()[index]);
  return {std::move(items), kView};
}

Value get(Self dict, Given arguments) {
  const auto [key, otherwise] = arguments.bind("key", "default");
  return find_item(dict, key).value_or(otherwise.value_or(nullptr));
}

constexpr Builtin kDictMethods[] = {
    {"copy", [](Self s, Given) { return s; }},
    {"get", get},
    {"items", [](Self s, Given) { return Value(s.items(), kView); }},
    {"keys", [](Self s, Given) { return column(s, 0); }},
    {"values", [](Self s, Given) { return column(s, 1); }},
};

std::span<const Builtin> methods_of(const Value& object) {
  if (object.is(kString)) return kStringMethods;
  if (object.is(kDict)) return kDictMethods;
  if (object.is_array()) return kListMethods;
  return {};
}

Value dict(Self /*nothing*/, Given arguments) {
  List pairs;
  for (const Value& source : arguments.positional) {
    const Value more = source.is(kDict) ? source : to_list(source);
    pairs.insert(pairs.end(), more.items().begin(), more.items().end());
  }
  for (const auto& [name, value] : arguments.named) pairs.push_back(Value::pair(name, value));
  return make_dict(pairs);
}

Value range(Self /*nothing*/, Given arguments) {
  const auto [first, second, third] = arguments.bind("start", "stop", "step");
  const int64_t stop = second.value_or(first).integer();
  const int64_t step = third.value_or(1).integer();
  if (step == 0) refuse("the step of a range is zero");
  List numbers;
  for (int64_t i = second.is_given() ? first.integer() : 0; step > 0 ? i < stop : i > stop;) {
    if (std::ssize(numbers) == kLongestRange) refuse("a range has more than ", kLongestRange, " numbers");
    numbers.emplace_back(i);
    if (__builtin_add_overflow(i, step, &i)) break;
  }
  return numbers;
}

Value raise_exception(Self /*nothing*/, Given arguments) {
  const Value message = slice(to_text(arguments.bind("message")[0]), 0, 1000, {});
  refuse(printable(utf8_of(message.text())));
}

// The date has the origin of the caller's part of the format, if there is one.
Value strftime_now(Self /*nothing*/, Given arguments) {
  const auto [format] = arguments.bind("format");
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  localtime_r(&now, &parts);
  char date[1024];
  spend(sizeof(date) / 8);
  Origin origin = kFromTemplate;
  for (const Char c : format.text()) origin = std::max(origin, c.origin());
  return text_of({date, std::strftime(date, sizeof(date), utf8_of(format.text()).c_str(), &parts)}, origin);
}

// The interpreter makes a namespace from the dict.
constexpr Builtin kFunctions[] = {{"dict", dict},
                                  {"namespace", dict},
                                  {"raise_exception", raise_exception},
                                  {"range", range},
                                  {"strftime_now", strftime_now}};

std::optional<Value> find_method(const Value& object, const Value& name) {
  const auto is_named = [&](std::string_view other) { return is_string(name, other); };
  if (std::ranges::any_of(methods_of(object), is_named, &Builtin::name)) return Value({name, object}, kFunction);
  if (object.is(kDict) && std::ranges::any_of(kMutators, is_named)) return Value::undefined(name);
  return std::nullopt;
}

}  // namespace

Value call_method(const Value& object, std::string_view name, const Arguments& arguments) {
  spend(2);
  if (methods_of(object).empty()) object.must_be(concat("something with a method ", quote(name)));
  const char* what = object.is(kString) ? "string method" : object.is(kDict) ? "dict method" : "list method";
  return find_builtin(methods_of(object), what, name).run(object, arguments);
}

Value call_function(std::string_view name, const Arguments& arguments) {
  return find_builtin(kFunctions, "function", name).run({}, arguments);
}

bool is_function(std::string_view name) { return std::ranges::count(kFunctions, name, &Builtin::name) > 0; }

Value get_attribute(const Value& object, const Value& name) {
  const std::optional<Value> method = find_method(object, name);
  return method ? *method : get_item(object, name);
}

Value get_item(const Value& object, const Value& key) {
  if (object.is(kUndefined)) object.must_be("a value");
  const Value& container = object.is(kNamespace) ? *static_cast<const Value*>(object.data.get()) : object;
  std::optional<Value> item = find_item(container, key);
  if (!item) item = find_method(object, key);
  return item ? *item : Value::undefined(key.is(kString) || key.is_number() ? key : "an item");
}

}  // namespace wick::data::jinja
