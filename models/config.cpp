// Checks the fields of a config as they are read.
#include "wick/models/config.h"

#include "runtime/fail.h"
#include "runtime/join.h"

namespace wick::models {
namespace {

constexpr int64_t kLargestSize = 1 << 24;
constexpr double kLargestNumber = 1e15;

constexpr std::pair<const char*, Activation> kActivations[] = {
    {"gelu", Activation::kGelu},          {"gelu_new", Activation::kGeluTanh},
    {"gelu_fast", Activation::kGeluTanh}, {"gelu_pytorch_tanh", Activation::kGeluTanh},
    {"relu", Activation::kRelu},          {"silu", Activation::kSilu},
    {"swish", Activation::kSilu}};

}  // namespace

int64_t Config::size(std::string_view name, int64_t otherwise) const {
  if (has(name)) return object_[name].integer(1, kLargestSize);
  require(otherwise >= 1 && otherwise <= kLargestSize, concat('"', name, "\" is missing, and cannot be ", otherwise));
  return otherwise;
}

double Config::positive(std::string_view name, double otherwise) const {
  const double value = has(name) ? object_[name].real(0, kLargestNumber) : otherwise;
  require(value > 0, concat('"', name, "\" must be given and positive"));
  return value;
}

double Config::probability(std::string_view name, double otherwise) const {
  return has(name) ? object_[name].real(0, 1) : otherwise;
}

Activation Config::activation(std::string_view name, Activation otherwise) const {
  if (!has(name)) return otherwise;
  std::vector<std::string> known;
  for (const auto& [text, activation] : kActivations) {
    if (object_[name].text() == text) return activation;
    known.emplace_back(text);
  }
  object_[name].refuse("it has " + join(known, ", "));
}

void Config::refuse_if_set(std::string_view name) const {
  if (object_[name].is_set()) object_[name].refuse();
}

void Config::require(strict::Bool holds, const std::string& otherwise) const {
  if (!holds) fail(object_.where().empty() ? "config" : object_.where(), otherwise);
}

}  // namespace wick::models
