// Turns values into wick's arguments with read(), and its results into values with pack().
#pragma once

#include <optional>
#include <string_view>
#include <type_traits>

#include "tests/interop/server/value.h"
#include "wick/ops.h"

namespace wick::interop {

template <class T>
struct As {};

inline const Value& expect(const Value& value, Value::Kind kind) {
  if (value.kind != kind) throw Mismatch();
  return value;
}

template <class T>
T& held(const Value& value) {
  T* object = dynamic_cast<T*>(object_of(value));
  if (object == nullptr) throw Mismatch();
  return *object;
}

// A type that has no overload of its own is an object that the server holds.
template <class T>
T& read(const Value& value, As<T> /*type*/) {
  return held<T>(value);
}

template <class T>
decltype(auto) read(const Value& value) {
  return read(value, As<std::remove_cvref_t<T>>());
}

template <class T>
T* read(const Value& value, As<T*> /*type*/) {
  return value.kind == Value::kNone ? nullptr : &held<T>(value);
}

template <class T>
std::optional<T> read(const Value& value, As<std::optional<T>> /*type*/) {
  return value.kind == Value::kNone ? std::optional<T>() : std::optional<T>(read<T>(value));
}

template <class T>
std::vector<T> read(const Value& value, As<std::vector<T>> /*type*/) {
  std::vector<T> items;
  for (const Value& item : expect(value, Value::kList).items) items.push_back(read<T>(item));
  return items;
}

// Defines how to read a Type from `value`.
#define READ(Type) inline Type read(const Value& value, As<Type> /*type*/)

READ(Value) { return value; }
READ(bool) { return expect(value, Value::kBool).integer != 0; }
READ(int64_t) { return expect(value, Value::kInteger).integer; }
READ(size_t) { return read<int64_t>(value); }
READ(double) { return value.kind == Value::kReal ? value.real : static_cast<double>(read<int64_t>(value)); }
READ(strict::Bool) { return read<bool>(value); }
READ(strict::Int) { return read<int64_t>(value); }
READ(strict::OptionalInt) { return read<std::optional<int64_t>>(value); }
READ(strict::Double) { return read<double>(value); }
READ(std::string_view) { return expect(value, Value::kText).text; }
READ(std::string) { return expect(value, Value::kText).text; }
READ(Tensor) { return value.kind == Value::kNone ? Tensor() : held<Tensor>(value); }
READ(Shape) { return value.kind == Value::kList ? Shape(read<std::vector<int64_t>>(value)) : read<int64_t>(value); }

READ(Scalar) {
  if (value.kind == Value::kBool) return read<bool>(value);
  return value.kind == Value::kReal ? Scalar(value.real) : Scalar(read<int64_t>(value));
}

READ(Operand) { return value.kind == Value::kObject ? Operand(held<Tensor>(value)) : Operand(read<Scalar>(value)); }

READ(NamedTensors) {
  NamedTensors tensors;
  const Values& items = expect(value, Value::kDict).items;
  for (size_t i = 0; i < items.size(); i += 2) tensors[items[i].text] = read<Tensor>(items[i + 1]);
  return tensors;
}

// The place of a word in a list such as "none, mean, sum".
inline int place_in(std::string_view words, std::string_view word) {
  for (int place = 0;; ++place) {
    const size_t comma = words.find(", ");
    if (words.substr(0, comma) == word) return place;
    if (comma == std::string_view::npos) throw Mismatch();
    words.remove_prefix(comma + 2);
  }
}

// Sets the fields that a dict names. The others keep their defaults.
template <class... Fields>
void read_fields(const Value& value, std::string_view names, Fields&... fields) {
  const Values& items = expect(value, Value::kDict).items;
  for (size_t i = 0; i < items.size(); i += 2) {
    int place = place_in(names, items[i].text);
    ((place-- == 0 ? void(fields = read<Fields>(items[i + 1])) : void()), ...);
  }
}

// An enumeration by Python's words for its values, in order.
#define READ_ENUM(Type, words) \
  READ(Type) { return static_cast<Type>(place_in(words, read<std::string_view>(value))); }

// An aggregate from keyword arguments. It does not compile unless all fields are listed.
#define READ_OPTIONS(Type, ...)                    \
  READ(Type) {                                     \
    Type options;                                  \
    auto& [__VA_ARGS__] = options;                 \
    read_fields(value, #__VA_ARGS__, __VA_ARGS__); \
    return options;                                \
  }

READ_ENUM(DType, "bool, uint8, int8, int32, int64, float16, bfloat16, float32, float64")
READ_ENUM(MemoryFormat, "contiguous_format, channels_last, preserve_format")
READ_ENUM(Activation, "none, relu, gelu, gelu_tanh, silu")
READ_OPTIONS(Epilogue, activation, dropout, residual)
READ_OPTIONS(WindowOptions, dilation, padding, stride)
READ_OPTIONS(InterpolateOptions, size, scale_factor, mode, align_corners, antialias)

READ(TensorOptions) {
  std::optional<DType> dtype;
  bool requires_grad = false;
  read_fields(value, "dtype, requires_grad", dtype, requires_grad);
  return (dtype ? TensorOptions(*dtype) : TensorOptions()).requires_grad(requires_grad);
}

inline Value pack(const Value& value) { return value; }
inline Value pack(bool value) { return {.kind = Value::kBool, .integer = value}; }
inline Value pack(int64_t value) { return {.kind = Value::kInteger, .integer = value}; }
inline Value pack(size_t value) { return pack(static_cast<int64_t>(value)); }
inline Value pack(double value) { return {.kind = Value::kReal, .real = value}; }
inline Value pack(const std::string& value) { return {.kind = Value::kText, .text = value}; }
inline Value pack(const Tensor& value) { return value.defined() ? keep(new Held<Tensor>(value)) : Value(); }

inline Value pack(const std::tuple<Tensor, Tensor>& value) {
  return {.kind = Value::kList, .items = {pack(std::get<0>(value)), pack(std::get<1>(value))}};
}

// A range of named things becomes a dict, and any other a list.
template <class Range>
requires requires { typename Range::value_type; }
Value pack(const Range& range) {
  constexpr bool kNamed = requires { range.begin()->first; };
  Value packed{.kind = kNamed ? Value::kDict : Value::kList};
  for (const auto& item : range) {
    if constexpr (kNamed) {
      packed.items.push_back(pack(item.first));
      packed.items.push_back(pack(item.second));
    } else {
      packed.items.push_back(pack(item));
    }
  }
  return packed;
}

}  // namespace wick::interop
