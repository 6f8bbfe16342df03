// A short inline list of 64-bit integers: sizes, strides or dimension numbers.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iosfwd>
#include <string>
#include <vector>

#include "wick/strict.h"

namespace wick {

/// The most dimensions that a tensor can have.
inline constexpr int kMaxDims = 8;

/// Up to kMaxDims integers. It converts from the integers and lists that LibTorch's IntArrayRef does.
class Shape {
 public:
  /// For code that takes any container.
  using value_type = int64_t;

  Shape() = default;
  /// A list of one entry.
  template <strict::IntegerOrInt T>
  Shape(T value) : values_{static_cast<int64_t>(value)}, size_(1) {}
  /// A braced list, or a copy of a container. Throws if it has more than kMaxDims entries. None of these is an
  /// initializer-list constructor, with which GCC 12 would take the options `{.padding = 2}` for the list `{2}`.
  /// @{
  template <strict::IntegerOrInt... T>
  requires(sizeof...(T) > 1) Shape(T... values) {
    const int64_t list[] = {static_cast<int64_t>(values)...};
    append(list, sizeof...(T));
  }
  template <std::same_as<std::initializer_list<int64_t>> List>
  Shape(const List& values) {
    append(values.begin(), values.size());
  }
  template <class Allocator>
  Shape(const std::vector<int64_t, Allocator>& values) {
    append(values.data(), values.size());
  }
  template <size_t N>
  Shape(const std::array<int64_t, N>& values) {
    append(values.data(), N);
  }
  /// @}

  /// As in std::vector. The index is not checked.
  /// @{
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  int64_t operator[](size_t i) const { return values_[i]; }
  int64_t& operator[](size_t i) { return values_[i]; }
  /// @}
  /// Throws if there is no such entry.
  int64_t at(size_t i) const { return slice(i, 1)[0]; }
  /// As in std::vector. front() and back() need an entry.
  /// @{
  int64_t front() const { return values_[0]; }
  int64_t back() const { return values_[size_ - 1]; }
  int64_t& back() { return values_[size_ - 1]; }
  const int64_t* data() const { return values_; }
  const int64_t* begin() const { return values_; }
  const int64_t* end() const { return values_ + size_; }
  int64_t* begin() { return values_; }
  int64_t* end() { return values_ + size_; }
  /// @}

  /// Appends. Throws if there are kMaxDims entries already.
  void push_back(int64_t value) { insert(size_, value); }
  /// Puts `value` before entry `position`.
  void insert(size_t position, int64_t value);
  /// Removes entry `position`.
  void erase(size_t position);
  /// The entries from `start` on, or `count` of them.
  Shape slice(size_t start) const { return slice(start, size_ - start); }
  Shape slice(size_t start, size_t count) const;
  /// The product of the entries. Throws if it does not fit in 64 bits.
  int64_t numel() const;
  /// A copy of the entries.
  std::vector<int64_t> vec() const { return {begin(), end()}; }

  /// LibTorch's spelling of `==`.
  bool equals(const Shape& other) const { return *this == other; }
  /// Whether both have the same entries in the same order.
  friend bool operator==(const Shape& a, const Shape& b);

 private:
  void append(const int64_t* values, size_t count);

  int64_t values_[kMaxDims] = {};
  size_t size_ = 0;
};

/// The shape as "[2, 3]".
std::string to_string(const Shape& shape);
/// Writes that text.
std::ostream& operator<<(std::ostream& out, const Shape& shape);

}  // namespace wick
