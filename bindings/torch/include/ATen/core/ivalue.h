// A value of one of several types, as a custom autograd function keeps them in saved_data.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "ATen/Tensor.h"

namespace c10 {

/// Nothing, a number, a string, a tensor, a list of integers or a dtype. Asking for another type throws.
class IValue {
 public:
  IValue() = default;
  IValue(Scalar number) : kind_(Kind::kNumber), number_(number) {}
  template <class T>
  requires std::is_arithmetic_v<T> IValue(T number) : IValue(Scalar(number)) {}
  IValue(std::string text) : kind_(Kind::kText), text_(std::move(text)) {}
  IValue(const char* text) : IValue(std::string(text)) {}
  IValue(wick::Tensor tensor) : kind_(Kind::kTensor), tensor_(std::move(tensor)) {}
  IValue(std::vector<int64_t> list) : kind_(Kind::kList), list_(std::move(list)) {}
  IValue(IntArrayRef list) : IValue(list.vec()) {}
  IValue(const wick::Shape& list) : IValue(list.vec()) {}
  IValue(ScalarType type) : kind_(Kind::kDtype), dtype_(type) {}

  bool isNone() const { return kind_ == Kind::kNone; }
  bool isBool() const { return kind_ == Kind::kNumber && number_.dtype() == kBool; }
  bool isInt() const { return kind_ == Kind::kNumber && number_.dtype() == kLong; }
  bool isDouble() const { return kind_ == Kind::kNumber && number_.dtype() == kDouble; }
  bool isString() const { return kind_ == Kind::kText; }
  bool isTensor() const { return kind_ == Kind::kTensor; }

  bool toBool() const { return checked(isBool(), "a bool").number_.toBool(); }
  int64_t toInt() const { return checked(isInt(), "an integer").number_.toLong(); }
  double toDouble() const { return checked(isDouble(), "a double").number_.toDouble(); }
  Scalar toScalar() const { return checked(kind_ == Kind::kNumber, "a number").number_; }
  const std::string& toStringRef() const { return checked(isString(), "a string").text_; }
  const wick::Tensor& toTensor() const { return checked(isTensor(), "a tensor").tensor_; }
  std::vector<int64_t> toIntVector() const { return checked(kind_ == Kind::kList, "a list of integers").list_; }
  ScalarType toScalarType() const { return checked(kind_ == Kind::kDtype, "a dtype").dtype_; }

 private:
  enum class Kind : uint8_t { kNone, kNumber, kText, kTensor, kList, kDtype };

  const IValue& checked(bool holds, const char* wanted) const {
    if (!holds) throw Error(std::string("IValue: the value is not ") + wanted);
    return *this;
  }

  // A std::variant would be smaller, but slower to compile in every program.
  Kind kind_ = Kind::kNone;
  ScalarType dtype_ = kFloat;
  Scalar number_;
  std::string text_;
  wick::Tensor tensor_;
  std::vector<int64_t> list_;
};

}  // namespace c10
