// Makes, compares, indexes and combines values by Python's rules.
#include "data/chat/value.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data::jinja {
namespace {

using enum Kind;

// It bounds the recursion of all that walks a value, and of its destructor. A dict and its pairs count as two.
constexpr int kDeepestValue = 4 * kDeepestJson;

constexpr const char* kKindNames[] = {"undefined", "none",       "a boolean",   "an integer",  "a float",
                                      "a string",  "a list",     "a tuple",     "a dict view", "a generator",
                                      "a dict",    "a function", "a namespace", "a loop",      "a macro"};

const char* kind_name(const Value& value) { return kKindNames[static_cast<int>(value.kind)]; }

[[noreturn]] void refuse_operands(std::string_view name, const Value& a, const Value& b) {
  for (const Value* operand : {&a, &b}) {
    if (operand->is(kUndefined)) operand->must_be("a value");
  }
  refuse(quote(name), " does not work on ", kind_name(a), " and ", kind_name(b));
}

// 1 and 1.0 print differently, and only its text tells which of them a Json is.
Value number_of(const Json& json) {
  const std::string digits = json.compact();
  const char* end = digits.data() + digits.size();
  int64_t whole = 0;
  const auto [stop, error] = std::from_chars(digits.data(), end, whole);
  return stop == end && error == std::errc() ? Value(whole) : Value(json.real());
}

Value convert(const Json& json, Origin origin) {
  if (json.is_null()) return nullptr;
  if (json.is(JsonKind::kBoolean)) return json.boolean();
  if (json.is(JsonKind::kNumber)) return number_of(json);
  if (json.is(JsonKind::kString)) return text_of(json.text(), origin);
  List items;
  const bool is_array = json.is(JsonKind::kArray);
  for (const Json& part : is_array ? json.items() : json.fields()) {
    const Value item = Value::from_json(part, origin);
    items.push_back(is_array ? item : Value::pair(text_of(part.name(), origin), item));
  }
  return {std::move(items), is_array ? kList : kDict};
}

template <class Items>
Items pick(const Items& items, const Value& start, const Value& stop, int64_t step) {
  const int64_t size = std::ssize(items);
  const int64_t lowest = step > 0 ? 0 : -1;
  const int64_t highest = lowest + size;
  const auto place = [&](const Value& given, int64_t otherwise) {
    if (given.is_null()) return otherwise;
    return std::clamp(given.integer() + (given.integer() < 0 ? size : 0), lowest, highest);
  };
  const int64_t end = place(stop, step > 0 ? highest : lowest);
  Items picked;
  for (int64_t i = place(start, step > 0 ? lowest : highest); step > 0 ? i < end : i > end; i += step)
    picked.push_back(items[i]);
  return picked;
}

template <class Items>
Items joined(const Items& a, const Items& b) {
  Items both;
  both.reserve(a.size() + b.size());
  both.insert(both.end(), a.begin(), a.end());
  both.insert(both.end(), b.begin(), b.end());
  return both;
}

template <class Items>
Items repeated(const Items& items, int64_t times) {
  Items all;
  if (items.empty() || times <= 0) return all;
  all.reserve(items.size() * std::min<int64_t>(times, INT32_MAX));  // which is past any budget
  while (times-- > 0) all.insert(all.end(), items.begin(), items.end());
  return all;
}

Value on_reals(std::string_view name, double a, double b) {
  if (name == "+") return a + b;
  if (name == "-") return a - b;
  if (name == "*") return a * b;
  if (name == "**") return std::pow(a, b);
  if (b == 0) refuse("division by zero");
  if (name == "/") return a / b;
  double rest = std::fmod(a, b);
  if (rest != 0 && (rest < 0) != (b < 0)) rest += b;
  return name == "%" ? rest : std::round((a - rest) / b);
}

Value on_integers(std::string_view name, int64_t a, int64_t b) {
  int64_t result = 1;
  bool overflows = false;
  if (name == "+") {
    overflows = __builtin_add_overflow(a, b, &result);
  } else if (name == "-") {
    overflows = __builtin_sub_overflow(a, b, &result);
  } else if (name == "*") {
    overflows = __builtin_mul_overflow(a, b, &result);
  } else if (name == "**") {
    // Past 64, only the powers of 0, 1 and -1 fit, and they repeat.
    for (int64_t i = std::min(b, 64 + b % 2); i > 0 && !overflows; --i)
      overflows = __builtin_mul_overflow(result, a, &result);
  } else if (b == 0) {
    refuse("division by zero");
  } else if (b == -1) {
    return name == "%" ? Value(0) : on_integers("-", 0, a);
  } else {
    const bool rounds_down = a % b != 0 && (a < 0) != (b < 0);
    result = name == "%" ? a % b + (rounds_down ? b : 0) : a / b - (rounds_down ? 1 : 0);
  }
  if (overflows) refuse("an integer does not fit 64 bits");
  return result;
}

Value add_strings(const Value& a, const Value& b) {
  if (!a.is_markup && !b.is_markup) return joined(a.text(), b.text());
  Value sum = joined(escape(a).text(), escape(b).text());
  sum.is_markup = true;
  return sum;
}

Value arithmetic(std::string_view name, const Value& a, const Value& b) {
  if (a.is_integer() && b.is_integer() && name != "/" && (name != "**" || b.whole >= 0))
    return on_integers(name, a.whole, b.whole);
  if (a.is_number() && b.is_number()) return on_reals(name, a.real(), b.real());
  if (name == "+" && a.kind == b.kind) {
    if (a.is(kString)) return add_strings(a, b);
    if (a.is_array()) return {joined(a.items(), b.items()), a.kind};
  }
  if (name == "*" && (a.is_integer() || b.is_integer())) {
    const Value& what = a.is_integer() ? b : a;
    const int64_t times = a.is_integer() ? a.whole : b.whole;
    if (what.is(kString)) return repeated(what.text(), times);
    if (what.is_array()) return {repeated(what.items(), times), what.kind};
  }
  if (name == "%" && a.is(kString)) return format_percent(a.text(), b);
  refuse_operands(name, a, b);
}

}  // namespace

Value::Value(Text text) : kind(kString), data(std::allocate_shared<Text>(Metered<Text>(), std::move(text))) {}

Value::Value(List items, Kind of_kind) : kind(of_kind) {
  for (const Value& item : items) depth = std::max(depth, item.depth);
  if (++depth > kDeepestValue) refuse("a value is nested more than ", kDeepestValue, " deep");
  data = std::allocate_shared<List>(Metered<List>(), std::move(items));
}

Value Value::undefined(const Value& name) {
  Value value;
  value.data = to_text(name).data;
  return value;
}

Value Value::from_json(const Json& json, Origin origin) {
  Value value = convert(json, origin);
  value.origin = origin;
  return value;
}

bool Value::is_true() const {
  if (is_number()) return real() != 0;
  if (is(kString)) return !text().empty();
  if (has_items()) return is(kGenerator) || !items().empty();
  return !is(kUndefined) && !is(kNone);
}

int64_t Value::integer() const {
  if (!is_integer()) must_be("an integer");
  return whole;
}

double Value::real() const {
  if (!is_number()) must_be("a number");
  return is(kFloat) ? fraction : static_cast<double>(whole);
}

const Text& Value::text() const {
  if (!is(kString)) must_be("a string");
  return *static_cast<const Text*>(data.get());
}

const List& Value::items() const {
  if (!has_items()) must_be("a list");
  return *static_cast<const List*>(data.get());
}

void Value::must_be(std::string_view wanted) const {
  if (!is_given()) refuse("an argument is missing: ", wanted);
  if (is(kUndefined)) refuse(quote(utf8_of(*static_cast<const Text*>(data.get()))), " is undefined");
  refuse("expected ", wanted, ", not ", kind_name(*this));
}

void Arguments::bind_to(std::span<const std::string_view> names, std::span<Value> values) const {
  if (positional.size() > names.size())
    refuse("expected at most ", names.size(), " arguments, not ", positional.size());
  std::ranges::copy(positional, values.begin());
  for (const auto& argument : named) {
    const size_t place =
        std::ranges::find_if(names, [&](std::string_view name) { return is_string(argument.first, name); }) -
        names.begin();
    if (place == names.size() || place < positional.size()) {
      refuse("the argument ", quote(utf8_of(argument.first.text())), " is unknown or comes twice; the parameters are (",
             printable(join(names, ", ")), ")");
    }
    values[place] = argument.second;
  }
}

bool is_string(const Value& value, std::string_view ascii) {
  return value.is(kString) && std::equal(value.text().begin(), value.text().end(), ascii.begin(), ascii.end());
}

bool equal(const Value& a, const Value& b) {
  spend(1);
  if (a.is_number() && b.is_number()) return std::is_eq(compare(a, b));
  if (a.kind != b.kind) return false;
  if (a.is(kUndefined) || a.is(kNone)) return true;
  if (a.is(kString)) return a.text().size() == b.text().size() && starts_with(a.text(), b.text());
  if (!a.has_items() || a.is(kGenerator)) return a.data == b.data;
  if (!a.is(kDict)) return std::ranges::equal(a.items(), b.items(), equal);
  return a.items().size() == b.items().size() && std::ranges::all_of(a.items(), [&](const Value& pair) {
           const Value* other = find_key(b, pair.items()[0]);
           return other != nullptr && equal(pair.items()[1], *other);
         });
}

std::partial_ordering compare(const Value& a, const Value& b) {
  spend(1);
  if (a.is_integer() && b.is_integer()) return a.whole <=> b.whole;
  if (a.is_number() && b.is_number()) return a.real() <=> b.real();
  if (a.kind != b.kind || !(a.is(kString) || a.is_array())) refuse_operands("<", a, b);
  if (a.is(kString)) {
    spend(std::min(a.text().size(), b.text().size()) / 16);
    return a.text() <=> b.text();
  }
  const auto [x, y] = std::ranges::mismatch(a.items(), b.items(), equal);
  return x == a.items().end() || y == b.items().end() ? a.items().size() <=> b.items().size() : compare(*x, *y);
}

bool contains(const Value& container, const Value& item) {
  if (container.is(kString)) return find(container.text(), item.text()) != kNowhere;
  if (container.is(kDict)) return find_key(container, item) != nullptr;
  const Value list = to_list(container);
  return std::ranges::any_of(list.items(), [&](const Value& other) { return equal(other, item); });
}

size_t length(const Value& value) {
  if (value.is(kUndefined)) return 0;
  if (value.is(kString)) return value.text().size();
  if (!value.has_items() || value.is(kFunction) || value.is(kGenerator)) value.must_be("something with a length");
  return value.items().size();
}

Value to_list(const Value& value) {
  if (value.is_array() || value.is(kView) || value.is(kGenerator)) {
    Value list = value;
    list.kind = kList;
    spend(list.items().size() / 4);  // for the caller's loop over it
    return list;
  }
  List items;
  if (value.is(kString)) {
    for (const Char c : value.text()) items.emplace_back(Text{c});
  } else if (value.is(kDict)) {
    for (const Value& pair : value.items()) items.push_back(pair.items()[0]);
  } else if (!value.is(kUndefined)) {
    value.must_be("something to loop over");
  }
  return items;
}

const Value* find_key(const Value& dict, const Value& key) {
  const List& pairs = dict.items();
  const auto found =
      std::find_if(pairs.rbegin(), pairs.rend(), [&](const Value& p) { return equal(p.items()[0], key); });
  return found == pairs.rend() ? nullptr : &found->items()[1];
}

Value make_dict(const List& pairs) {
  List unique;
  for (const Value& given : pairs) {
    const Value pair = to_list(given);
    if (pair.items().size() != 2) refuse("a dict is made of pairs");
    const Value& key = pair.items()[0];
    auto place = std::ranges::find_if(unique, [&](const Value& other) { return equal(other.items()[0], key); });
    if (place == unique.end()) place = unique.emplace(place);
    *place = Value::pair(key, pair.items()[1]);
  }
  return {std::move(unique), kDict};
}

std::optional<Value> find_item(const Value& value, const Value& key) {
  if (value.is(kDict)) {
    const Value* found = find_key(value, key);
    return found == nullptr ? std::nullopt : std::optional(*found);
  }
  if (!key.is_integer() || !(value.is(kString) || value.is_array())) return std::nullopt;
  const auto size = static_cast<int64_t>(length(value));
  if (key.whole < -size || key.whole >= size) return std::nullopt;
  const int64_t index = key.whole < 0 ? key.whole + size : key.whole;
  return value.is(kString) ? Value(Text{value.text()[index]}) : value.items()[index];
}

Value slice(const Value& value, const Value& start, const Value& stop, const Value& step) {
  const int64_t stride = step.is_null() ? 1 : std::clamp<int64_t>(step.integer(), INT32_MIN, INT32_MAX);
  if (stride == 0) refuse("the step of a slice is zero");
  if (value.is(kString)) return pick(value.text(), start, stop, stride);
  if (!value.is_array()) value.must_be("a string or a list");
  return {pick(value.items(), start, stop, stride), value.kind};
}

Value apply_operator(std::string_view name, const Value& a, const Value& b) {
  if (name == "==") return equal(a, b);
  if (name == "!=") return !equal(a, b);
  if (name == "in") return contains(b, a);
  if (name == "not in") return !contains(b, a);
  if (name == "<") return std::is_lt(compare(a, b));
  if (name == "<=") return std::is_lteq(compare(a, b));
  if (name == ">") return std::is_gt(compare(a, b));
  if (name == ">=") return std::is_gteq(compare(a, b));
  if (name == "~") return joined(to_text(a).text(), to_text(b).text());
  return arithmetic(name, a, b);
}

}  // namespace wick::data::jinja
