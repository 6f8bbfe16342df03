// The values of a Jinja template, which behave as Python's do. None but a namespace ever changes.
#pragma once

#include <array>
#include <compare>
#include <optional>
#include <utility>

#include "data/chat/text.h"

namespace wick::data::jinja {

enum class Kind : uint8_t {
  kUndefined,
  kNone,
  kBool,
  kInt,
  kFloat,
  kString,
  kList,
  kTuple,
  kView,       // of a dict: its keys, values or items
  kGenerator,  // what map and select give. It is true even if it is empty
  kDict,       // its items are pairs
  kFunction,   // its items are its name, and for a method the object
  kNamespace,  // the interpreter knows what these three hold
  kLoop,
  kMacro,
};

struct Value;
using List = Vector<Value>;

struct Value {
  // An argument that was not given. It is undefined too.
  Value() = default;
  Value(std::nullptr_t) : kind(Kind::kNone) {}
  Value(bool value) : kind(Kind::kBool), whole(value) {}
  Value(int64_t value) : kind(Kind::kInt), whole(value) {}
  Value(size_t value) : Value(static_cast<int64_t>(value)) {}
  Value(int value) : Value(int64_t{value}) {}
  Value(double value) : kind(Kind::kFloat), fraction(value) {}
  Value(Text text);
  Value(TextView text) : Value(text_of(text)) {}
  Value(const char* text) : Value(text_of(text)) {}
  Value(List items, Kind of_kind = Kind::kList);
  // What a name or a key gives that is not there.
  static Value undefined(const Value& name);
  static Value pair(const Value& first, const Value& second) { return {List{first, second}, Kind::kTuple}; }
  static Value from_json(const Json& json, Origin origin);

  bool is(Kind other) const { return kind == other; }
  bool is_given() const { return kind != Kind::kUndefined || data != nullptr; }
  bool is_null() const { return !is_given() || is(Kind::kNone); }
  bool is_integer() const { return is(Kind::kBool) || is(Kind::kInt); }
  bool is_number() const { return is_integer() || is(Kind::kFloat); }
  bool is_array() const { return is(Kind::kList) || is(Kind::kTuple); }
  bool has_items() const { return kind >= Kind::kList && kind <= Kind::kFunction; }
  bool is_true() const;
  Value value_or(const Value& other) const { return is_given() ? *this : other; }

  // Each is an error for a value of another kind.
  int64_t integer() const;
  double real() const;
  const Text& text() const;
  const List& items() const;
  [[noreturn]] void must_be(std::string_view wanted) const;

  Kind kind = Kind::kUndefined;
  bool is_markup = false;         // a string from the filter `safe`, which escapes what is added to it
  uint8_t depth = 0;              // of nesting
  Origin origin = kFromTemplate;  // for the digits and brackets that it is printed with
  int64_t whole = 0;
  double fraction = 0;
  std::shared_ptr<void> data;
};

using Variables = Vector<std::pair<std::string_view, Value>>;

// Those of one call.
struct Arguments {
  List positional;
  Vector<std::pair<Value, Value>> named;

  // The arguments in the order of these parameters. One that fits none is an error.
  template <class... Names>
  std::array<Value, sizeof...(Names)> bind(Names... names) const {
    std::array<Value, sizeof...(Names)> values;
    bind_to(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }
  void bind_to(std::span<const std::string_view> names, std::span<Value> values) const;
};

bool is_string(const Value& value, std::string_view ascii);
bool equal(const Value& a, const Value& b);
std::partial_ordering compare(const Value& a, const Value& b);
bool contains(const Value& container, const Value& item);
size_t length(const Value& value);
// A list of what a loop would see.
Value to_list(const Value& value);

const Value* find_key(const Value& dict, const Value& key);
// Of the pairs with one key, the first gives its place and the last its value.
Value make_dict(const List& pairs);
// value[key], or nothing.
std::optional<Value> find_item(const Value& value, const Value& key);
Value slice(const Value& value, const Value& start, const Value& stop, const Value& step);

// One of + - * / // % ** ~ == != < <= > >= in, and "not in".
Value apply_operator(std::string_view name, const Value& a, const Value& b);

// The rest is in printing.cpp: Python's str(), repr(), json.dumps(), %, str.format() and markupsafe.escape().
void print(Text& out, const Value& value);
Value to_text(const Value& value);
Text to_json(const Value& value, const Arguments& arguments);
Text format_percent(TextView format, const Value& values);
Text format_braces(TextView format, const Arguments& arguments);
Value escape(const Value& value);

}  // namespace wick::data::jinja
