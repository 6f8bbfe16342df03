// Formats the numbers in error messages, and makes the checks that several layers share.
#include "runtime/fail.h"

#include <charconv>
#include <iterator>

namespace wick {

std::string number_text(double value) {
  char text[32];
  return {text, std::to_chars(std::begin(text), std::end(text), value).ptr};
}

void check_probability(std::string_view where, std::string_view what, double value) {
  if (!(value >= 0 && value <= 1)) fail(where, what, " must be from 0 to 1, got ", value);
}

}  // namespace wick
