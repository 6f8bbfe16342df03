// Writes numbers in as few bytes as they need (LEB128), and texts and lists after their lengths, and reads them back.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

inline void put(std::string& bytes, int64_t number) {
  auto rest = static_cast<uint64_t>(number);
  for (; rest >= 0x80; rest >>= 7) bytes += static_cast<char>(rest | 0x80);
  bytes += static_cast<char>(rest);
}

inline void put(std::string& bytes, std::string_view text) {
  put(bytes, std::ssize(text));
  bytes += text;
}

template <class Item>
void put(std::string& bytes, const std::vector<Item>& items) {
  put(bytes, std::ssize(items));
  for (const Item& item : items) put(bytes, item);
}

// Each of these takes what put() wrote off the front of `bytes`.

inline int64_t take_number(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0;; shift += 7) {
    const auto byte = static_cast<unsigned char>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return static_cast<int64_t>(number);
  }
}

inline std::string_view take_string(std::string_view& bytes) {
  const auto size = static_cast<size_t>(take_number(bytes));
  const std::string_view text = bytes.substr(0, size);
  bytes.remove_prefix(size);
  return text;
}

inline std::vector<int64_t> take_numbers(std::string_view& bytes) {
  std::vector<int64_t> numbers(take_number(bytes));
  for (int64_t& number : numbers) number = take_number(bytes);
  return numbers;
}

inline std::vector<std::string> take_strings(std::string_view& bytes) {
  std::vector<std::string> texts(take_number(bytes));
  for (std::string& text : texts) text = take_string(bytes);
  return texts;
}

}  // namespace wick::data
