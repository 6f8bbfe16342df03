// A value of one of several types, as a custom autograd function keeps them in saved_data.
#pragma once

#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "ATen/Tensor.h"

namespace c10 {

/// Nothing, a number, a string, a tensor, a list of integers or a dtype. Asking for another type throws.
class IValue {
 public:
  IValue() = default;
  IValue(Scalar number) : value_(number) {}
  template <class T>
  requires std::is_arithmetic_v<T> IValue(T number) : value_(Scalar(number)) {}
  IValue(std::string text) : value_(std::move(text)) {}
  IValue(const char* text) : value_(std::string(text)) {}
  IValue(wick::Tensor tensor) : value_(std::move(tensor)) {}
  IValue(std::vector<int64_t> list) : value_(std::move(list)) {}
  IValue(IntArrayRef list) : value_(list.vec()) {}
  IValue(const wick::Shape& list) : value_(list.vec()) {}
  IValue(ScalarType type) : value_(type) {}

  bool isNone() const { return value_.index() == 0; }
  bool isBool() const { return is_number(kBool); }
  bool isInt() const { return is_number(kLong); }
  bool isDouble() const { return is_number(kDouble); }
  bool isString() const { return std::holds_alternative<std::string>(value_); }
  bool isTensor() const { return std::holds_alternative<wick::Tensor>(value_); }

  bool toBool() const { return get<Scalar>("a bool", isBool()).toBool(); }
  int64_t toInt() const { return get<Scalar>("an integer", isInt()).toLong(); }
  double toDouble() const { return get<Scalar>("a double", isDouble()).toDouble(); }
  Scalar toScalar() const { return get<Scalar>("a number"); }
  const std::string& toStringRef() const { return get<std::string>("a string"); }
  const wick::Tensor& toTensor() const { return get<wick::Tensor>("a tensor"); }
  std::vector<int64_t> toIntVector() const { return get<std::vector<int64_t>>("a list of integers"); }
  ScalarType toScalarType() const { return get<ScalarType>("a dtype"); }

 private:
  bool is_number(ScalarType kind) const {
    const Scalar* number = std::get_if<Scalar>(&value_);
    return number != nullptr && number->dtype() == kind;
  }
  template <class T>
  const T& get(const char* wanted, bool fits = true) const {
    const T* value = std::get_if<T>(&value_);
    if (value == nullptr || !fits) throw Error(std::string("IValue: the value is not ") + wanted);
    return *value;
  }

  std::variant<std::monostate, Scalar, std::string, wick::Tensor, std::vector<int64_t>, ScalarType> value_;
};

}  // namespace c10
