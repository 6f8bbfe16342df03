// An option with a value for each of D dimensions, which may be given as one value for all.
#pragma once

#include <array>
#include <initializer_list>
#include <ostream>
#include <vector>

#include "torch/types.h"

namespace torch {

/// A list of any other length than D is an error.
template <size_t D, class T = int64_t>
class ExpandingArray {
 public:
  ExpandingArray(T value) { values_.fill(value); }
  ExpandingArray(ArrayRef<T> values) {
    TORCH_CHECK(values.size() == D, "expected ", D, " values, got ", values.size());
    for (size_t i = 0; i < D; ++i) values_[i] = values[i];
  }
  ExpandingArray(std::initializer_list<T> values) : ExpandingArray(ArrayRef<T>(values)) {}
  ExpandingArray(const std::vector<T>& values) : ExpandingArray(ArrayRef<T>(values)) {}
  ExpandingArray(const std::array<T, D>& values) : values_(values) {}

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
