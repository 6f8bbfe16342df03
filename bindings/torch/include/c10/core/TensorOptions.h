// The options of factories, which are wick's own, and the functions that start a chain of them.
#pragma once

#include "c10/core/Device.h"
#include "c10/core/ScalarType.h"
#include "wick/tensor.h"

namespace c10 {

using wick::MemoryFormat;
using wick::TensorOptions;
using Layout = wick::TensorLayout;
inline constexpr Layout kStrided = Layout::Strided;

/// Options with one field set, as in `torch::dtype(kFloat).device(kCUDA)`.
inline TensorOptions dtype(ScalarType type) { return type; }
template <class T>
TensorOptions dtype() {
  return wick::dtype_of<T>();
}
inline TensorOptions device(Device place) { return place; }
inline TensorOptions layout(Layout kind) { return TensorOptions().layout(kind); }
inline TensorOptions requires_grad(bool required = true) { return TensorOptions().requires_grad(required); }

}  // namespace c10
