// Several byte strings as one, each after its length and a colon.
#pragma once

#include <charconv>
#include <string>
#include <vector>

#include "runtime/fail.h"

namespace wick::dist {

inline std::string join_parts(const std::vector<std::string>& parts) {
  std::string whole;
  for (const std::string& part : parts) whole += concat(part.size(), ":", part);
  return whole;
}

inline std::vector<std::string> split_parts(std::string_view whole) {
  std::vector<std::string> parts;
  while (!whole.empty()) {
    size_t size = 0;
    const auto [colon, error] = std::from_chars(whole.begin(), whole.end(), size);
    whole.remove_prefix(colon - whole.begin());
    if (error != std::errc() || size >= whole.size()) fail("ProcessGroup", "a message from another rank is damaged");
    parts.emplace_back(whole.substr(1, size));
    whole.remove_prefix(size + 1);
  }
  return parts;
}

}  // namespace wick::dist
