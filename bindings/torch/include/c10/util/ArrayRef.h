// A view of somebody else's list, as LibTorch's functions take their lists.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <ostream>
#include <type_traits>
#include <vector>

#include "c10/util/Exception.h"
#include "wick/shape.h"

namespace c10 {

/// It owns nothing, so the list must outlive it. It converts to the std::vector and the Shape that wick takes.
template <class T>
class ArrayRef {
 public:
  using value_type = T;
  using iterator = const T*;
  using const_iterator = const T*;
  using size_type = size_t;

  constexpr ArrayRef() = default;
  constexpr ArrayRef(const T* data, size_t size) : data_(data), size_(size) {}
  constexpr ArrayRef(const T* first, const T* last) : ArrayRef(first, static_cast<size_t>(last - first)) {}
  constexpr ArrayRef(const T& only) : ArrayRef(&only, size_t{1}) {}
  template <std::same_as<bool> B>
  requires(!std::is_same_v<T, bool>) ArrayRef(B flag)
  = delete;
  constexpr ArrayRef(const std::initializer_list<T>& list) : ArrayRef(list.begin(), list.size()) {}
  template <class Allocator>
  ArrayRef(const std::vector<T, Allocator>& list) : ArrayRef(list.data(), list.size()) {}
  template <size_t N>
  constexpr ArrayRef(const std::array<T, N>& list) : ArrayRef(list.data(), N) {}
  template <size_t N>
  constexpr ArrayRef(const T (&list)[N]) : ArrayRef(list, N) {}
  template <class S>
  requires(std::is_same_v<S, wick::Shape>&& std::is_same_v<T, int64_t>) ArrayRef(const S& shape)
      : ArrayRef(shape.begin(), shape.size()) {}

  constexpr const T* data() const { return data_; }
  constexpr size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr const T* begin() const { return data_; }
  constexpr const T* end() const { return data_ + size_; }
  constexpr const T& operator[](size_t i) const { return data_[i]; }
  const T& at(size_t i) const { return *slice(i, 1).data(); }
  const T& front() const { return at(0); }
  const T& back() const { return at(empty() ? 0 : size_ - 1); }

  /// The entries from `start` on, or `count` of them.
  ArrayRef slice(size_t start) const { return slice(start, start < size_ ? size_ - start : 0); }
  ArrayRef slice(size_t start, size_t count) const {
    TORCH_CHECK(start <= size_ && count <= size_ - start, "ArrayRef: a list of ", size_, " has no ", count,
                " entries from ", start, " on");
    return {data_ + start, count};
  }
  bool equals(ArrayRef other) const {
    if (size_ != other.size_) return false;
    for (size_t i = 0; i < size_; ++i) {
      if (!(data_[i] == other.data_[i])) return false;
    }
    return true;
  }

  std::vector<T> vec() const { return std::vector<T>(begin(), end()); }
  operator std::vector<T>() const { return vec(); }
  operator wick::Shape() const requires std::is_same_v<T, int64_t> { return vec(); }

  template <class List>
  requires std::is_convertible_v<const List&, ArrayRef>
  friend bool operator==(const ArrayRef& a, const List& b) { return a.equals(b); }

  friend std::ostream& operator<<(std::ostream& out, const ArrayRef& list) {
    out << '[';
    for (size_t i = 0; i < list.size(); ++i) out << (i == 0 ? "" : ", ") << list[i];
    return out << ']';
  }

 private:
  const T* data_ = nullptr;
  size_t size_ = 0;
};

using IntArrayRef = ArrayRef<int64_t>;

}  // namespace c10
