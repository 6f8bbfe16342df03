// Functions that make new tensors. The random ones draw from the default generator of random.h.
#pragma once

#include <functional>
#include <initializer_list>
#include <type_traits>
#include <vector>

#include "wick/tensor.h"

namespace wick {

/// A number, or a braced list of such lists, as tensor() takes it.
class NestedList {
 public:
  /// The empty list, of shape [0].
  NestedList() : shape_(0) {}
  /// A number, which has no dimensions.
  template <class T>
  requires std::is_arithmetic_v<T> NestedList(T value) : values_{Scalar(value)} {}
  /// Throws if the rows differ in shape.
  NestedList(std::initializer_list<NestedList> rows);

 private:
  friend Tensor tensor(const NestedList& list, const TensorOptions& options);
  Shape shape_;
  std::vector<Scalar> values_;
};

/// A tensor whose values are not set.
Tensor empty(const Shape& shape, const TensorOptions& options = {}, MemoryFormat format = MemoryFormat::Contiguous);
/// A tensor of zeros.
Tensor zeros(const Shape& shape, const TensorOptions& options = {});
/// A tensor of ones.
Tensor ones(const Shape& shape, const TensorOptions& options = {});
/// A tensor of one value. The dtype defaults to bool, int64 or float32, after the value.
Tensor full(const Shape& shape, Scalar value, const TensorOptions& options = {});

/// The same four with the shape and order of dimensions of `other`, and its dtype and device unless `options` sets
/// them.
/// @{
Tensor empty_like(const Tensor& other, const TensorOptions& options = {});
Tensor zeros_like(const Tensor& other, const TensorOptions& options = {});
Tensor ones_like(const Tensor& other, const TensorOptions& options = {});
Tensor full_like(const Tensor& other, Scalar value, const TensorOptions& options = {});
/// @}

/// start, start + step, ... up to but without `end`. The dtype defaults to int64 if all three are integers.
Tensor arange(Scalar end, const TensorOptions& options = {});
Tensor arange(Scalar start, Scalar end, const TensorOptions& options = {});
Tensor arange(Scalar start, Scalar end, Scalar step, const TensorOptions& options = {});

/// `steps` evenly spaced values from `start` to `end`, both included.
Tensor linspace(double start, double end, int64_t steps, const TensorOptions& options = {});
/// A matrix with ones on its diagonal and zeros elsewhere.
Tensor eye(int64_t size, const TensorOptions& options = {});
Tensor eye(int64_t rows, strict::Int columns, const TensorOptions& options = {});

/// Uniform values in [0, 1).
Tensor rand(const Shape& shape, const TensorOptions& options = {});
/// Standard normal values.
Tensor randn(const Shape& shape, const TensorOptions& options = {});
/// rand_like() and randn_like() have the shape of `other`, and its dtype and device unless `options` sets them.
Tensor rand_like(const Tensor& other, const TensorOptions& options = {});
Tensor randn_like(const Tensor& other, const TensorOptions& options = {});
/// The numbers 0 to count - 1 in random order, as int64 by default.
Tensor randperm(int64_t count, const TensorOptions& options = {});
/// Uniform integers in [low, high), as int64 by default.
Tensor randint(int64_t low, strict::Int high, const Shape& shape, const TensorOptions& options = {});
Tensor randint(int64_t high, const Shape& shape, const TensorOptions& options = {});

/// A tensor over the caller's row-major memory, which must be aligned for the dtype and outlive all views of it.
Tensor from_blob(void* data, const Shape& shape, const TensorOptions& options = {});
/// The same, calling `deleter` when the last view is gone. If it throws, the memory is still the caller's.
Tensor from_blob(void* data, const Shape& shape, std::function<void(void*)> deleter, const TensorOptions& options = {});
/// The same two with strides, which count elements and must not be negative.
Tensor from_blob(void* data, const Shape& shape, const Shape& strides, const TensorOptions& options = {});
Tensor from_blob(void* data, const Shape& shape, const Shape& strides, std::function<void(void*)> deleter,
                 const TensorOptions& options = {});

/// A tensor of the listed values: `tensor({{1, -1}, {1, -1}})`. The dtype defaults to bool, int64 or float32.
Tensor tensor(const NestedList& list, const TensorOptions& options = {});

/// A one-dimensional copy of `values`. The dtype defaults to that of `T`.
template <class T>
Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  const Tensor source = from_blob(const_cast<T*>(values.data()), static_cast<int64_t>(values.size()), dtype_of<T>());
  return empty_like(source, options.requires_grad(false)).copy_(source).requires_grad_(options.requires_grad());
}

}  // namespace wick
