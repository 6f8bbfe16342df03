// Counting in a range-based loop: `for (const auto i : c10::irange(n))`.
#pragma once

#include <concepts>

namespace c10 {

/// The integers from `first` up to but without `last`. There are none unless `first` is less.
template <std::integral I>
struct integer_range {
  struct iterator {
    I operator*() const { return value; }
    iterator& operator++() { return ++value, *this; }
    friend bool operator==(const iterator&, const iterator&) = default;
    I value;
  };

  iterator begin() const { return {first}; }
  iterator end() const { return {last < first ? first : last}; }

  I first;
  I last;
};

/// The integers from `begin`, or from 0, up to but without `end`.
template <std::integral I>
integer_range<I> irange(I end) {
  return {0, end};
}
template <std::integral B, std::integral I>
integer_range<I> irange(B begin, I end) {
  return {static_cast<I>(begin), end};
}

}  // namespace c10
