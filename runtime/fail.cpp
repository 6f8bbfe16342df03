// Formats the numbers in error messages.
#include "runtime/fail.h"

#include <charconv>
#include <iterator>

namespace wick {

std::string number_text(double value) {
  char text[32];
  return {text, std::to_chars(std::begin(text), std::end(text), value).ptr};
}

}  // namespace wick
