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

Config Config::with_defaults(const std::vector<std::pair<std::string, Json>>& fields) const {
  Config more = *this;
  more.defaults_.push_back(Json::object(fields));
  return more;
}

Json Config::operator[](std::string_view name) const {
  Json field = object_[name];
  if (!field.is_missing()) return field;
  for (const Json& fields : defaults_) {
    if (fields.has(name)) return fields[name];
  }
  return field;
}

int64_t Config::size(std::string_view name, int64_t otherwise) const {
  if (has(name)) return (*this)[name].integer(1, kLargestSize);
  require(otherwise >= 1 && otherwise <= kLargestSize, "\"", name, "\" is missing, and cannot be ", otherwise);
  return otherwise;
}

double Config::positive(std::string_view name, double otherwise) const {
  const double value = has(name) ? (*this)[name].real(0, kLargestNumber) : otherwise;
  require(value > 0, "\"", name, "\" must be given and positive");
  return value;
}

double Config::probability(std::string_view name, double otherwise) const {
  return has(name) ? (*this)[name].real(0, 1) : otherwise;
}

Activation Config::activation(std::string_view name, Activation otherwise) const {
  if (!has(name)) return otherwise;
  std::vector<std::string> known;
  for (const auto& [text, activation] : kActivations) {
    if ((*this)[name].text() == text) return activation;
    known.emplace_back(text);
  }
  (*this)[name].refuse("it has " + join(known, ", "));
}

void Config::refuse_if_set(std::string_view name) const {
  if ((*this)[name].is_set()) (*this)[name].refuse();
}

void Config::reject(const std::string& message) const {
  fail(object_.where().empty() ? "config" : object_.where(), message);
}

}  // namespace wick::models
