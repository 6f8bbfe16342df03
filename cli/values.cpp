// Reads numbers, sizes and choices, the same way in every locale.
#include "cli/values.h"

#include <cctype>
#include <charconv>
#include <cmath>
#include <optional>

#include "cli/commands.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::cli {
namespace {

[[noreturn]] void expected(const std::string& wanted, const std::string& text) {
  throw UsageError(concat("expected ", wanted, ", not ", quote(text)));
}

template <class Number>
std::optional<Number> whole_text_as(std::string_view text) {
  Number value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  return value;
}

// K, KiB and so on count in 1024s, and KB in 1000s. An unknown unit gives 0.
double bytes_in(std::string unit) {
  for (char& letter : unit) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (unit.empty() || unit == "b") return 1;
  const size_t prefix = std::string_view("kmgt").find(unit.front());
  const std::string rest = unit.substr(1);
  if (prefix == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "i" || rest == "ib")) return 0;
  return std::pow(rest == "b" ? 1000 : 1024, prefix + 1);
}

}  // namespace

int64_t parse_count(const std::string& text, int64_t lowest, int64_t highest) {
  const std::optional value = whole_text_as<int64_t>(text);
  if (!value || *value < lowest || *value > highest)
    expected(concat("a whole number from ", lowest, " to ", highest), text);
  return *value;
}

uint64_t parse_seed(const std::string& text) {
  const std::optional value = whole_text_as<uint64_t>(text);
  if (!value) expected("a whole number from 0 to 2^64 - 1", text);
  return *value;
}

double parse_positive(const std::string& text) {
  const double value = whole_text_as<double>(text).value_or(0);
  if (!(value > 0) || std::isinf(value)) expected("a number above 0", text);
  return value;
}

double parse_number(const std::string& text, double lowest, double highest) {
  const double value = whole_text_as<double>(text).value_or(NAN);
  if (!(value >= lowest && value <= highest)) expected(concat("a number from ", lowest, " to ", highest), text);
  return value;
}

double parse_share(const std::string& text) {
  const double value = whole_text_as<double>(text).value_or(1);
  if (!(value >= 0 && value < 1)) expected("a number that is at least 0 and below 1", text);
  return value;
}

int64_t parse_bytes(const std::string& text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const size_t unit = std::min(text.find_first_not_of(' ', digits), text.size());
  const double bytes = whole_text_as<double>(text.substr(0, digits)).value_or(0) * bytes_in(text.substr(unit));
  if (!(bytes >= 1 && bytes < 1e18)) expected("a size such as 512M or 2G", text);
  return static_cast<int64_t>(bytes);
}

size_t parse_choice(const std::string& text, const std::vector<std::string>& choices) {
  std::string listed;
  for (size_t i = 0; i < choices.size(); ++i) {
    if (choices[i] == text) return i;
    listed += concat(i == 0 ? "" : i + 1 == choices.size() ? " or " : ", ", choices[i]);
  }
  expected(listed, text);
}

WeightType parse_weight_type(const std::string& text) {
  if (const std::optional<WeightType> type = find_weight_type(text)) return *type;
  std::vector<std::string> names = {"f32", "f16", "bf16", "int8"};
  for (const WeightType type : weight_types()) {
    if (type.is_quantized()) names.emplace_back(to_string(type));
  }
  std::string lower = text;
  for (char& letter : lower) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const bool is_mix = lower.ends_with("_k_m") || lower.ends_with("_k_s");
  throw UsageError(concat("expected one of ", join(names, ", "), ", not ", quote(text),
                          is_mix ? "; mixes of types are for `wick quantize`, whose file you can then run" : ""));
}

}  // namespace wick::cli
