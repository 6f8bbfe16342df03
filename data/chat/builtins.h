// What a template can call: Jinja's filters and tests, Python's methods, and Transformers' functions.
#pragma once

#include <algorithm>

#include "data/chat/value.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data::jinja {

// A row of a table. A filter or a test takes its input, a method its object, and a function nothing, as `self`.
struct Builtin {
  std::string_view name;
  Value (*run)(const Value& self, const Arguments& arguments);
};

// An unknown name is an error that lists the table.
inline const Builtin& find_builtin(std::span<const Builtin> table, std::string_view what, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Builtin::name);
  if (found != table.end()) return *found;
  refuse("the ", what, ' ', quote(name), " is not supported; wick has ",
         join(table, ", ", [](const Builtin& row) { return row.name; }));
}

// In filters.cpp.
Value apply_filter(std::string_view name, const Value& input, const Arguments& arguments);
bool apply_test(std::string_view name, const Value& input, const Arguments& arguments);

// In methods.cpp.
Value call_method(const Value& object, std::string_view name, const Arguments& arguments);
Value call_function(std::string_view name, const Arguments& arguments);
bool is_function(std::string_view name);
// object.name prefers a method to an item, and object[key] the reverse. What is not there is undefined.
Value get_attribute(const Value& object, const Value& name);
Value get_item(const Value& object, const Value& key);

}  // namespace wick::data::jinja
