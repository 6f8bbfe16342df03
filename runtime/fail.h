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

// A literal is passed on as a pointer, so that messages of all lengths share their code.
template <class Part>
using TextPart = std::conditional_t<std::is_array_v<Part>, const char*, const Part&>;

template <class... Parts>
std::string concat_parts(Parts... parts) {
  std::string text;
  (append_text(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail_with_parts(std::string_view where, Parts... parts) {
  throw Error(concat_parts<std::string_view, const char*, Parts...>(where, ": ", parts...));
}

// Joins strings, numbers, shapes, dtypes and devices.
template <class... Parts>
[[gnu::always_inline]] inline std::string concat(const Parts&... parts) {
  return concat_parts<TextPart<Parts>...>(parts...);
}

// Throws an Error that reads "where: parts".
template <class... Parts>
[[noreturn, gnu::always_inline]] inline void fail(std::string_view where, const Parts&... parts) {
  fail_with_parts<TextPart<Parts>...>(where, parts...);
}

// Fails unless the value is from 0 to 1.
void check_probability(std::string_view where, std::string_view what, double value);

}  // namespace wick
