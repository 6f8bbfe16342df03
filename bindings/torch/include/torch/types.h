// Makes tensors, their functions and all else of at:: and c10:: part of torch::, and adds the sized names of dtypes.
#pragma once

#include "ATen/ATen.h"

namespace torch {

using namespace at;

using Dtype = ScalarType;
using wick::kFloat16;
using wick::kFloat32;
using wick::kFloat64;
using wick::kInt32;
using wick::kInt64;
using wick::kInt8;
using wick::kUInt8;
inline constexpr Dtype kU8 = kUInt8;
inline constexpr Dtype kI8 = kInt8;
inline constexpr Dtype kI32 = kInt32;
inline constexpr Dtype kI64 = kInt64;
inline constexpr Dtype kF16 = kFloat16;
inline constexpr Dtype kF32 = kFloat32;
inline constexpr Dtype kF64 = kFloat64;

}  // namespace torch
