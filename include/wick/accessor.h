// Element access by index, for loops over a CPU tensor's values.
#pragma once

#include <cstddef>
#include <cstdint>

namespace wick {

/// What Tensor::accessor() gives: `a[i][j]` is an element. It checks no index, and the tensor must outlive it.
template <class T, size_t N>
class TensorAccessor {
 public:
  /// Keeps the three pointers. `sizes` and `strides` have N entries each.
  TensorAccessor(T* data, const int64_t* sizes, const int64_t* strides)
      : data_(data), sizes_(sizes), strides_(strides) {}

  /// The first element.
  T* data() const { return data_; }
  /// size() and stride() count elements, and take no negative `dim`.
  int64_t size(int64_t dim) const { return sizes_[dim]; }
  int64_t stride(int64_t dim) const { return strides_[dim]; }

  /// A reference to an element if N is 1, and else an accessor with one dimension less.
  decltype(auto) operator[](int64_t index) const {
    if constexpr (N == 1) {
      return data_[index * strides_[0]];
    } else {
      return TensorAccessor<T, N - 1>(data_ + index * strides_[0], sizes_ + 1, strides_ + 1);
    }
  }

 private:
  T* data_;
  const int64_t* sizes_;
  const int64_t* strides_;
};

}  // namespace wick
