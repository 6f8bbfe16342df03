// c10::Error, which is wick's own, and the macros that throw it.
#pragma once

#include <iostream>
#include <sstream>
#include <string>

#include "wick/error.h"

namespace c10 {

using Error = wick::Error;
using OutOfMemoryError = wick::OutOfMemory;

/// The arguments as a stream prints them, one after the other.
template <class... Parts>
[[gnu::cold, gnu::noinline]] std::string str(const Parts&... parts) {
  std::ostringstream out;
  ((out << parts), ...);
  return out.str();
}

namespace detail {
/// Throws `message`, or if that is empty one that names the condition.
[[noreturn]] void check_failed(const char* condition, const std::string& message);
}  // namespace detail

}  // namespace c10

/// Throws c10::Error unless the first argument is true. The others are printed into its message.
#define TORCH_CHECK(condition, ...) \
  ((condition) ? void() : ::c10::detail::check_failed(#condition, ::c10::str(__VA_ARGS__)))
#define TORCH_INTERNAL_ASSERT TORCH_CHECK
#define AT_ASSERT TORCH_CHECK
#define AT_ASSERTM TORCH_CHECK
#define AT_ERROR(...) throw ::c10::Error(::c10::str(__VA_ARGS__))
/// Prints its arguments to stderr.
#define TORCH_WARN(...) void(::std::cerr << ::c10::str("Warning: ", __VA_ARGS__, "\n"))
