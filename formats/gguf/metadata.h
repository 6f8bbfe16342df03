// The keys and values at the start of a GGUF file.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::gguf {

// By the numbers that files have for them.
enum class ValueType : uint32_t {
  // clang-format off
  kUInt8, kInt8, kUInt16, kInt16, kUInt32, kInt32, kFloat32, kBool, kString, kArray, kUInt64, kInt64, kFloat64,
  // clang-format on
};

// Of a number, or 0 for a string or an array.
int64_t size_of(ValueType type);

// One value or a list of them, in the bytes that a file has. A vocabulary so takes one allocation.
struct Value {
  static Value text(std::string_view text);
  static Value count(int64_t number);  // as uint32, which llama.cpp expects of sizes and ids
  static Value real(double number);    // as float32
  static Value flag(bool value);
  static Value texts(const std::vector<std::string>& texts);
  static Value integers(const std::vector<int32_t>& items);
  static Value reals(const std::vector<float>& items);

  ValueType type = ValueType::kUInt8;  // of a list, that of its items
  bool is_list = false;
  int64_t size = 1;
  std::string bytes{};
};

// Each getter gives nothing if the key is absent, and fails if it holds another kind of value.
struct Metadata {
  bool has(const std::string& key) const { return values.contains(key); }
  std::optional<std::string> text(const std::string& key) const;
  std::optional<int64_t> integer(const std::string& key) const;
  std::optional<double> real(const std::string& key) const;
  std::optional<bool> flag(const std::string& key) const;
  // These also take a single value, as a list of one. The texts point into the metadata.
  std::optional<std::vector<std::string_view>> texts(const std::string& key) const;
  std::optional<std::vector<int64_t>> integers(const std::string& key) const;  // also of flags
  std::optional<std::vector<double>> reals(const std::string& key) const;

  // What a getter gave for a key that must be there.
  template <class T>
  T required(std::optional<T> (Metadata::*getter)(const std::string&) const, const std::string& key) const {
    std::optional<T> value = (this->*getter)(key);
    if (!value) fail(where, "the key ", quote(key), " is missing");
    return *std::move(value);
  }

  std::string where{};  // the file, to start a message with
  std::map<std::string, Value> values{};
};

}  // namespace wick::gguf
