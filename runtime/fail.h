// Builds error messages from their parts, without the weight of iostreams.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>

#include "wick/device.h"
#include "wick/dtype.h"
#include "wick/error.h"
#include "wick/shape.h"

namespace wick {

// The shortest text that reads back as the same number, whatever the locale.
std::string number_text(double value);

template <class Part>
void append_text(std::string& text, const Part& part) {
  if constexpr (std::is_convertible_v<Part, std::string_view> || std::is_same_v<Part, char>) {
    text += part;
  } else if constexpr (std::is_integral_v<Part> || std::is_same_v<Part, strict::Int>) {
    text += std::to_string(+part);
  } else if constexpr (std::is_floating_point_v<Part> || std::is_same_v<Part, strict::Double>) {
    text += number_text(part);
  } else if constexpr (std::is_same_v<Part, Device>) {
    text += part.str();
  } else {
    text += to_string(part);
  }
}

// Joins strings, numbers, shapes, dtypes and devices.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

// Throws an Error that reads "where: parts".
template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(std::string_view where, const Parts&... parts) {
  throw Error(concat(where, ": ", parts...));
}

// Fails unless the value is from 0 to 1.
void check_probability(std::string_view where, std::string_view what, double value);

}  // namespace wick
