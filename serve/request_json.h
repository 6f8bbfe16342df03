// Reads the JSON of requests. Every error is an InvalidRequest that names the field.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace wick::serve {

using Node = nlohmann::json;

inline constexpr int kDeepestJson = 32;

// An object of at most `most_values` values. NaN, Infinity and -Infinity, which Python writes, become those strings.
Node parse_object(std::string_view text, int64_t most_values);

// The field of an object, or null if it is missing. Null counts as missing everywhere.
const Node& field(const Node& object, const char* name);

// Each takes a value, and `name` for its messages. With no default, a missing one is an error.
std::string as_text(const Node& value, std::string_view name);
bool as_flag(const Node& value, std::string_view name, bool otherwise);
int64_t as_integer(const Node& value, std::string_view name, int64_t lowest, int64_t highest);
double as_number(const Node& value, std::string_view name);
const Node& as_array(const Node& value, std::string_view name);
// Null stands for an empty object.
const Node& as_object(const Node& value, std::string_view name);

}  // namespace wick::serve
