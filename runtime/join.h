// Lists items in one text.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <string_view>

#include "runtime/fail.h"

namespace wick {

// show(item) for each item, as concat() writes it, with the separator between them.
template <class Items, class Show>
std::string join(const Items& items, std::string_view separator, const Show& show) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    append_text(text, show(item));
    before = separator;
  }
  return text;
}

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  return join(items, separator, [](const auto& item) { return concat(item); });
}

// The first few names, and how many more there are.
template <class Show>
std::string join_some(std::span<const std::string> names, const Show& show) {
  constexpr size_t kMostShown = 5;
  const std::string text = join(names.first(std::min(names.size(), kMostShown)), ", ", show);
  return names.size() > kMostShown ? concat(text, " and ", names.size() - kMostShown, " more") : text;
}

}  // namespace wick
