// The element types, under all of LibTorch's names.
#pragma once

#include <cstddef>
#include <iosfwd>

#include "wick/dtype.h"
#include "wick/scalar.h"

namespace wick {
/// Prints the C++ type, as LibTorch does for a tensor's dtype(): "float", "long int".
std::ostream& operator<<(std::ostream& out, DType dtype);
std::ostream& operator<<(std::ostream& out, Scalar value);
}  // namespace wick

namespace c10 {

using ScalarType = wick::DType;
using wick::BFloat16;
using wick::Half;
using wick::Scalar;

using wick::kBFloat16;
using wick::kBool;
inline constexpr ScalarType kByte = wick::kUInt8;
inline constexpr ScalarType kChar = wick::kInt8;
inline constexpr ScalarType kInt = wick::kInt32;
inline constexpr ScalarType kLong = wick::kInt64;
inline constexpr ScalarType kHalf = wick::kFloat16;
inline constexpr ScalarType kFloat = wick::kFloat32;
inline constexpr ScalarType kDouble = wick::kFloat64;

/// LibTorch's name for the type: "Float", "Long".
const char* toString(ScalarType dtype);
inline size_t elementSize(ScalarType dtype) { return static_cast<size_t>(wick::element_size(dtype)); }
inline bool isFloatingType(ScalarType dtype) { return wick::is_floating_point(dtype); }
inline ScalarType promoteTypes(ScalarType a, ScalarType b) { return wick::promote_types(a, b); }

}  // namespace c10
