// The element types of tensors.
#pragma once

#include <cstdint>
#include <type_traits>

namespace wick {

/// An element type. The 16-bit floats are storage formats: arithmetic on them runs in float32.
enum class DType : uint8_t {
  // clang-format off
  kBool, kUInt8, kInt8, kInt32, kInt64, kFloat16, kBFloat16, kFloat32, kFloat64,
  // The same, as LibTorch's ScalarType spells them.
  Bool = kBool, Byte, Char, Int, Long, Half, BFloat16, Float, Double,
  // clang-format on
};

/// The enumerators, so that they need no `DType::`.
/// @{
inline constexpr DType kBool = DType::kBool;
inline constexpr DType kUInt8 = DType::kUInt8;
inline constexpr DType kInt8 = DType::kInt8;
inline constexpr DType kInt32 = DType::kInt32;
inline constexpr DType kInt64 = DType::kInt64;
inline constexpr DType kFloat16 = DType::kFloat16;
inline constexpr DType kBFloat16 = DType::kBFloat16;
inline constexpr DType kFloat32 = DType::kFloat32;
inline constexpr DType kFloat64 = DType::kFloat64;
/// @}

/// Bytes per element.
[[gnu::always_inline]] constexpr int64_t element_size(DType dtype) {
  switch (dtype) {
    case kInt64:
    case kFloat64: return 8;
    case kInt32:
    case kFloat32: return 4;
    case kFloat16:
    case kBFloat16: return 2;
    default: return 1;
  }
}

/// Whether the type is one of the four floating-point types.
[[gnu::always_inline]] constexpr bool is_floating_point(DType dtype) { return dtype >= kFloat16; }

/// PyTorch's name for the type, such as "float32".
const char* to_string(DType dtype);

/// The type in which two types are combined, by PyTorch's rules.
DType promote_types(DType a, DType b);

/// An IEEE binary16 number. Conversion rounds to the nearest even value.
struct Half {
  Half() = default;
  /// Too large a value becomes infinity.
  explicit Half(float value);
  /// Exact.
  explicit operator float() const;
  uint16_t bits = 0;  ///< From the top: the sign, 5 bits of exponent and 10 of fraction.
};

/// The upper half of a float32. Conversion rounds to the nearest even value.
struct BFloat16 {
  BFloat16() = default;
  /// Keeps float32's range, and 8 bits of its precision.
  explicit BFloat16(float value);
  /// Exact.
  explicit operator float() const;
  uint16_t bits = 0;  ///< From the top: the sign, 8 bits of exponent and 7 of fraction.
};

/// The element type that stores the C++ type `T`.
template <class T>
constexpr DType dtype_of() {
  using U = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<U, bool>) {
    return kBool;
  } else if constexpr (std::is_same_v<U, uint8_t>) {
    return kUInt8;
  } else if constexpr (std::is_same_v<U, int8_t>) {
    return kInt8;
  } else if constexpr (std::is_same_v<U, int32_t>) {
    return kInt32;
  } else if constexpr (std::is_same_v<U, int64_t>) {
    return kInt64;
  } else if constexpr (std::is_same_v<U, Half>) {
    return kFloat16;
  } else if constexpr (std::is_same_v<U, BFloat16>) {
    return kBFloat16;
  } else if constexpr (std::is_same_v<U, float>) {
    return kFloat32;
  } else {
    static_assert(std::is_same_v<U, double>, "no dtype stores this type; for whole numbers use int64_t");
    return kFloat64;
  }
}

}  // namespace wick
