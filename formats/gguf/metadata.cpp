// Encodes and decodes the values of the metadata. Files are little-endian, as all of wick's machines are.
#include "formats/gguf/metadata.h"

#include <cstring>

namespace wick::gguf {
namespace {

template <class T>
Value numbers(ValueType type, bool is_list, const std::vector<T>& items) {
  const auto* first = reinterpret_cast<const char*>(items.data());
  return {type, is_list, std::ssize(items), {first, first + items.size() * sizeof(T)}};
}

template <class Stored>
Stored item(const Value& value, int64_t offset) {
  Stored stored;
  std::memcpy(&stored, value.bytes.data() + offset, sizeof stored);
  return stored;
}

int64_t integer_at(const Value& value, int64_t offset) {
  switch (value.type) {
    case ValueType::kInt8: return item<int8_t>(value, offset);
    case ValueType::kUInt16: return item<uint16_t>(value, offset);
    case ValueType::kInt16: return item<int16_t>(value, offset);
    case ValueType::kUInt32: return item<uint32_t>(value, offset);
    case ValueType::kInt32: return item<int32_t>(value, offset);
    case ValueType::kUInt64: return static_cast<int64_t>(std::min<uint64_t>(item<uint64_t>(value, offset), INT64_MAX));
    case ValueType::kInt64: return item<int64_t>(value, offset);
    default: return item<uint8_t>(value, offset);
  }
}

bool is_real(ValueType type) { return type == ValueType::kFloat32 || type == ValueType::kFloat64; }

template <class T, class Getter>
std::optional<T> single(const Metadata& metadata, const std::string& key, Getter as_list) {
  if (!metadata.has(key)) return {};
  if (metadata.values.at(key).is_list) fail(metadata.where, quote(key), " must be one value, not a list");
  return T((metadata.*as_list)(key)->front());
}

}  // namespace

int64_t size_of(ValueType type) {
  constexpr int64_t kSizes[] = {1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8};
  return kSizes[static_cast<uint32_t>(type)];
}

Value Value::text(std::string_view text) {
  Value value = texts({std::string(text)});
  value.is_list = false;
  return value;
}

Value Value::count(int64_t number) {
  if (number < 0 || number > UINT32_MAX) fail("GGUF", number, " does not fit in 32 bits");
  return numbers(ValueType::kUInt32, false, std::vector{static_cast<uint32_t>(number)});
}

Value Value::real(double number) {
  return numbers(ValueType::kFloat32, false, std::vector{static_cast<float>(number)});
}
Value Value::flag(bool value) { return {ValueType::kBool, false, 1, std::string(1, value ? 1 : 0)}; }
Value Value::integers(const std::vector<int32_t>& items) { return numbers(ValueType::kInt32, true, items); }
Value Value::reals(const std::vector<float>& items) { return numbers(ValueType::kFloat32, true, items); }

Value Value::texts(const std::vector<std::string>& texts) {
  Value value{ValueType::kString, true, std::ssize(texts)};
  for (const std::string& text : texts) {
    const uint64_t length = text.size();
    value.bytes.append(reinterpret_cast<const char*>(&length), sizeof length).append(text);
  }
  return value;
}

std::optional<std::vector<std::string_view>> Metadata::texts(const std::string& key) const {
  if (!has(key)) return {};
  const Value& value = values.at(key);
  if (value.type != ValueType::kString) fail(where, quote(key), " must hold text");
  std::vector<std::string_view> items(value.size);
  int64_t offset = 0;
  for (std::string_view& text : items) {
    text = std::string_view(value.bytes).substr(offset + 8, item<uint64_t>(value, offset));
    offset += 8 + std::ssize(text);
  }
  return items;
}

std::optional<std::vector<int64_t>> Metadata::integers(const std::string& key) const {
  if (!has(key)) return {};
  const Value& value = values.at(key);
  if (size_of(value.type) == 0 || is_real(value.type)) fail(where, quote(key), " must hold whole numbers");
  std::vector<int64_t> items(value.size);
  for (int64_t i = 0; i < value.size; ++i) items[i] = integer_at(value, i * size_of(value.type));
  return items;
}

std::optional<std::vector<double>> Metadata::reals(const std::string& key) const {
  if (!has(key)) return {};
  const Value& value = values.at(key);
  if (size_of(value.type) == 0) fail(where, quote(key), " must hold numbers");
  std::vector<double> items(value.size);
  for (int64_t i = 0; i < value.size; ++i) {
    const int64_t offset = i * size_of(value.type);
    items[i] = !is_real(value.type)                ? static_cast<double>(integer_at(value, offset))
               : value.type == ValueType::kFloat32 ? item<float>(value, offset)
                                                   : item<double>(value, offset);
  }
  return items;
}

std::optional<std::string> Metadata::text(const std::string& key) const {
  return single<std::string>(*this, key, &Metadata::texts);
}
std::optional<int64_t> Metadata::integer(const std::string& key) const {
  return single<int64_t>(*this, key, &Metadata::integers);
}
std::optional<double> Metadata::real(const std::string& key) const {
  return single<double>(*this, key, &Metadata::reals);
}
std::optional<bool> Metadata::flag(const std::string& key) const {
  return single<bool>(*this, key, &Metadata::integers);
}

}  // namespace wick::gguf
