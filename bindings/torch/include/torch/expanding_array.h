// An option with a value for each of D dimensions, which may be given as one value for all.
#pragma once

#include <array>
#include <concepts>
#include <ostream>
#include <type_traits>

#include "torch/types.h"

namespace torch::detail {
template <class T>
concept Number = strict::Integer<T> || std::floating_point<T>;
}  // namespace torch::detail

namespace torch {

/// A list of any other length than D is an error.
template <size_t D, class T = int64_t>
class ExpandingArray {
 public:
  template <detail::Number N>
  ExpandingArray(N value) {
    values_.fill(static_cast<T>(value));
  }
  // With an initializer-list constructor, GCC 12 would take the options `{.padding = 2}` for the list `{2}`.
  template <detail::Number... N>
  requires(sizeof...(N) > 1) ExpandingArray(N... values) : ExpandingArray(std::array{static_cast<T>(values)...}) {}
  template <class List>
  requires(std::is_class_v<List>&& std::is_convertible_v<const List&, ArrayRef<T>>) ExpandingArray(const List& list) {
    const ArrayRef<T> values = list;
    TORCH_CHECK(values.size() == D, "expected ", D, " values, got ", values.size());
    for (size_t i = 0; i < D; ++i) values_[i] = values[i];
  }

  std::array<T, D>& operator*() { return values_; }
  const std::array<T, D>& operator*() const { return values_; }
  std::array<T, D>* operator->() { return &values_; }
  const std::array<T, D>* operator->() const { return &values_; }
  size_t size() const { return D; }

  operator ArrayRef<T>() const { return values_; }
  operator wick::Shape() const {
    wick::Shape shape;
    for (const T value : values_) shape.push_back(value);
    return shape;
  }

  friend std::ostream& operator<<(std::ostream& out, const ExpandingArray& array) {
    return D == 1 ? out << array.values_[0] : out << ArrayRef<T>(array.values_);
  }

 private:
  std::array<T, D> values_;
};

}  // namespace torch
