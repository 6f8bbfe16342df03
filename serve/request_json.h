// Reads the JSON of requests, in little more memory than the text has. Every error names the field.
#pragma once

#include <functional>
#include <initializer_list>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace wick::serve {

using Node = nlohmann::json;

inline constexpr int kDeepestJson = 32;

// An object of at most `most_values` values. NaN, Infinity and -Infinity, which Python writes, become those strings.
// A tree takes many times the memory of its text, so it may only be small. Fields with the name `bulk` may be large:
// they stay in the text, for a Bulk to read.
Node parse_object(std::string_view text, int64_t most_values = INT64_MAX, std::string_view bulk = {});

// Reads one such field piece by piece.
class Bulk {
 public:
  // `place` is what parse_object() gave for the field, and `name` is for messages.
  Bulk(std::string_view text, const Node& place, std::string_view name, size_t longest_string);

  // Whether the next value is an array, and whether that starts with a number or with another array.
  bool is_array() const;
  bool starts_with_number() const;
  bool starts_with_array() const;
  // Takes the next value, which must be an array, and gives its length. `take_item` must take one value in each call.
  int64_t for_each(const std::function<void()>& take_item);
  // Each takes the next value, which must be no array or object.
  Node take();
  std::string_view skip();

 private:
  char first_inside() const;

  std::string_view rest_;
  std::string_view name_;
  size_t longest_string_;
};

// The field of an object, or null if it is missing. Null counts as missing everywhere.
const Node& field(const Node& object, const char* name);
// Refuses any other field of an object, unless that is null or empty.
void allow_only(const Node& object, std::initializer_list<std::string_view> names);

// Each takes a value, and `name` for its messages. With no default, a missing one is an error.
std::string as_text(const Node& value, std::string_view name);
bool as_flag(const Node& value, std::string_view name, bool otherwise);
int64_t as_integer(const Node& value, std::string_view name, int64_t lowest, int64_t highest);
double as_number(const Node& value, std::string_view name);
const Node& as_array(const Node& value, std::string_view name);
// Null stands for an empty object.
const Node& as_object(const Node& value, std::string_view name);

}  // namespace wick::serve
