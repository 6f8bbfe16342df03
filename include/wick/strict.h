// Parameter types that take only their own kind of argument. C++ converts freely between flags and numbers, so that
// `dropout(x, training)` would mean a probability of 1, and `x.mean(2, 3)` would keep dimension 2. A function that has
// both kinds of parameter declares them with these types, and such a call does not compile. Callers pass plain values.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <type_traits>

namespace wick::strict {

/// An integer type or a plain enum, but not bool.
template <class T>
concept Integer = (std::is_integral_v<T> || std::is_enum_v<T>)&&std::is_convertible_v<T, int64_t> &&
                  !std::is_same_v<T, bool>;

/// A flag: a bool, and no number.
class Bool {
 public:
  /// It converts from and to a bool.
  /// @{
  template <std::same_as<bool> T>
  Bool(T value) : value_(value) {}
  operator bool() const { return value_; }
  /// @}

 private:
  bool value_;
};

/// A dimension or a count: an integer, and neither a bool nor a fraction.
class Int {
 public:
  /// It converts from any integer, and to int64_t.
  /// @{
  template <Integer T>
  Int(T value) : value_(static_cast<int64_t>(value)) {}
  operator int64_t() const { return value_; }
  /// @}

 private:
  int64_t value_;
};

/// An integer, or an Int that a function passes on.
template <class T>
concept IntegerOrInt = Integer<T> || std::same_as<T, Int>;

/// An Int, or none.
struct OptionalInt : std::optional<int64_t> {
  OptionalInt() = default;
  /// It converts from what std::optional<int64_t> does, except from a bool or a fraction.
  /// @{
  OptionalInt(std::nullopt_t /*none*/) {}
  template <IntegerOrInt T>
  OptionalInt(T value) : optional(static_cast<int64_t>(value)) {}
  template <Integer T>
  OptionalInt(const std::optional<T>& value) : optional(value) {}
  /// @}
};

/// Any number, but no bool.
class Double {
 public:
  /// It converts from any number, and to a double.
  /// @{
  template <class T>
  requires Integer<T> || std::floating_point<T> Double(T value) : value_(static_cast<double>(value)) {}
  operator double() const { return value_; }
  /// @}

 private:
  double value_;
};

}  // namespace wick::strict
