// The text form of settings, and fingerprints of what is too large to store as one.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/train/task.h"
#include "wick/weight_type.h"

namespace wick::train {

// The value that concat() wrote under `name`, if there is one.
template <class T>
std::optional<T> read_setting(const Settings& settings, const std::string& name) {
  const auto found = settings.find(name);
  if (found == settings.end()) return {};
  const std::string& text = found->second;
  if constexpr (std::is_same_v<T, std::string>) {
    return text;
  } else if constexpr (std::is_same_v<T, DType>) {
    for (const DType dtype : {kFloat32, kFloat16, kBFloat16}) {
      if (text == to_string(dtype)) return dtype;
    }
  } else if constexpr (std::is_same_v<T, WeightType>) {
    if (const std::optional<WeightType> type = find_weight_type(text)) return type;
  } else {
    T value{};
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    if (error == std::errc() && end == text.data() + text.size()) return value;
  }
  fail("resume", "checkpoint.json is damaged: ", name, " cannot be ", quote(text));
}

// An option's value: as given, or as in the run being resumed, or the default.
template <class T>
T first_of(const std::optional<T>& given, const Settings& resumed, const std::string& name, const T& otherwise) {
  return given ? *given : read_setting<T>(resumed, name).value_or(otherwise);
}

// FNV-1a over a sequence of texts. It notices accidents, not forgeries.
class Fingerprint {
 public:
  void add(std::string_view text) {
    for (const char byte : text) mix(static_cast<unsigned char>(byte));
    mix(0x100);  // no byte has this value, so the borders between texts count too
  }

  // Eight bytes at once, for a large file. A product carries changes only upwards, so the high bits are folded back.
  void add_word(uint64_t word) {
    mix(word);
    hash_ ^= hash_ >> 32U;
  }

  std::string hex() const {
    char digits[16];
    return {digits, std::to_chars(digits, digits + sizeof digits, hash_, 16).ptr};
  }

 private:
  void mix(uint64_t value) { hash_ = (hash_ ^ value) * 0x100000001b3U; }
  uint64_t hash_ = 0xcbf29ce484222325U;
};

}  // namespace wick::train
