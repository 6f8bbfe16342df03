// How a fuzzer reports a wrong result, as opposed to a crash.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string_view>

#include "runtime/quote.h"
#include "wick/error.h"

namespace wick::test {

inline void expect(bool holds, const char* claim) {
  if (holds) return;
  std::fprintf(stderr, "not true: %s\n", claim);
  std::abort();
}

inline void expect_good_message(const Error& error, std::string_view path) {
  const std::string_view message = error.what();
  expect(message.starts_with(path), "an error starts with the file's name");
  expect(printable(message) == message, "an error is safe to print");
}

}  // namespace wick::test
