// Compares the version of a file with the newest that is known.
#include "runtime/format_version.h"

#include <charconv>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick {

void check_format_version(std::string_view where, int64_t version, int64_t newest) {
  if (version < 1) fail(where, "there is no format version ", version);
  if (version > newest) {
    fail(where, "format version ", version, " comes from a newer wick; this one reads up to version ", newest);
  }
}

void check_format_version(std::string_view where, std::string_view version, int64_t newest) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(version.data(), version.data() + version.size(), number);
  if (error != std::errc() || end != version.data() + version.size()) {
    fail(where, "the format version must be a whole number, not ", quote(version));
  }
  check_format_version(where, number, newest);
}

}  // namespace wick
