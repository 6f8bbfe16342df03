// Measures the JSON of a request before it is parsed, and streams its bulk, in little more memory than the text has.
#pragma once

#include <functional>
#include <initializer_list>
#include <string_view>

#include "wick/json.h"

namespace wick::serve {

// An object of at most `most_values` values. NaN, Infinity and -Infinity, which Python writes, become those strings.
// A tree takes many times the memory of its text, so it may only be small. Fields with the name `bulk` may be large:
// they stay in the text, for a Bulk to read.
Json parse_object(std::string_view text, int64_t most_values = INT64_MAX, std::string_view bulk = {});

// Reads one such field piece by piece.
class Bulk {
 public:
  // `place` is the field in the result of parse_object(), which must outlive this.
  Bulk(std::string_view text, const Json& place, size_t longest_string);

  // Whether the next value is an array, and whether that starts with a number or with another array.
  bool is_array() const;
  bool starts_with_number() const;
  bool starts_with_array() const;
  // Takes the next value, which must be an array, and gives its length. `take_item` must take one value in each call.
  int64_t for_each(const std::function<void()>& take_item);
  // Each takes the next value, which must be no array or object. `name` is for messages.
  Json take(std::string_view name);
  double take_number(std::string_view name);
  int64_t take_integer(std::string_view name, int64_t lowest, int64_t highest);
  bool take_flag(std::string_view name);  // true, false, 1 or 0
  std::string_view skip();

 private:
  char first_inside() const;
  Json parse(std::string_view token, std::string_view name) const;

  std::string_view rest_;
  std::string_view name_;
  size_t longest_string_;
};

// Refuses any other field of an object, unless that is empty or `is_off`.
void allow_only(const Json& object, std::initializer_list<std::string_view> names,
                const std::function<bool(const Json& field)>& is_off = nullptr);

// A number, or one of the three strings for those that are not finite.
double as_number(const Json& value);

}  // namespace wick::serve
