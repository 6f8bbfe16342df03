// A single number of any element type, as an argument to an op.
#pragma once

#include <cstdint>
#include <type_traits>

#include "wick/dtype.h"

namespace wick {

/// A bool, an integer or a floating-point number. Integers keep all 64 bits.
class Scalar {
 public:
  /// The integer 0.
  Scalar() : Scalar(0) {}
  /// Keeps the kind of `T`, but not its width.
  template <class T>
  requires std::is_arithmetic_v<T> Scalar(T value) : real_(static_cast<double>(value)) {
    if constexpr (std::is_integral_v<T>) {
      integer_ = static_cast<int64_t>(value);  // NOLINT(bugprone-signed-char-misuse): int8 is a number here
      dtype_ = std::is_same_v<T, bool> ? kBool : kInt64;
    }
  }

  /// kBool, kInt64 or kFloat64.
  DType dtype() const { return dtype_; }

  /// The value as `T`, converted as by static_cast.
  template <class T>
  T to() const {
    return dtype_ == kFloat64 ? static_cast<T>(real_) : static_cast<T>(integer_);
  }
  /// The same, as LibTorch spells it.
  /// @{
  bool toBool() const { return to<bool>(); }
  int toInt() const { return to<int>(); }
  int64_t toLong() const { return to<int64_t>(); }
  float toFloat() const { return to<float>(); }
  double toDouble() const { return to<double>(); }
  /// @}
  /// Whether it was made from a floating-point number, even a whole one.
  bool isFloatingPoint() const { return dtype_ == kFloat64; }

 private:
  double real_;
  int64_t integer_ = 0;
  DType dtype_ = kFloat64;
};

}  // namespace wick
