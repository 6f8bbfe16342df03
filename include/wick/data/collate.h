// The usual way to make a batch of items.
#pragma once

#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "wick/ops.h"

namespace wick::data {

namespace detail {

struct DefaultCollate {
  template <class Item>
  auto operator()(const std::vector<Item>& items) const {
    if constexpr (std::is_same_v<Item, Tensor>) {
      return stack(items);
    } else if constexpr (std::is_arithmetic_v<Item>) {
      return tensor(items);
    } else {
      static_assert(
          requires { std::tuple_size<Item>::value; }, "default_collate takes tensors, numbers, pairs and tuples");
      return by_parts(items, std::make_index_sequence<std::tuple_size_v<Item>>());
    }
  }

  template <class Item, size_t... kParts>
  auto by_parts(const std::vector<Item>& items, std::index_sequence<kParts...> /*parts*/) const {
    return std::make_tuple(part<kParts>(items)...);
  }

  template <size_t kPart, class Item>
  auto part(const std::vector<Item>& items) const {
    std::vector<std::decay_t<std::tuple_element_t<kPart, Item>>> parts;
    parts.reserve(items.size());
    for (const Item& item : items) parts.push_back(std::get<kPart>(item));
    return (*this)(parts);
  }
};

}  // namespace detail

/// A collate function for DataLoader. Tensors are stacked, and numbers become a tensor of their own type. Pairs and
/// tuples give a tuple, with a batch for each of their parts.
inline constexpr detail::DefaultCollate default_collate;  // NOLINT(readability-identifier-naming): it is called

}  // namespace wick::data
