// Reads the fields of a model's config.json.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wick/json.h"
#include "wick/ops/linear.h"

namespace wick::models {

/// A JSON object whose fields have defaults. A field of the wrong kind or out of range is an error that names it and
/// its file. One that nobody asks for is set aside, as Transformers does.
class Config {
 public:
  /// Throws unless it is an object.
  explicit Config(Json object) : object_(std::move(object)) { object_.expect(JsonKind::kObject); }

  /// The same with a family's own defaults, for the fields that are missing. One that is null stays so.
  Config with_defaults(const std::vector<std::pair<std::string, Json>>& fields) const;

  /// The whole object, without those defaults.
  const Json& json() const { return object_; }
  /// A field as it is, which is null if it is missing.
  Json operator[](std::string_view name) const;
  /// Whether a field is there and not null.
  bool has(std::string_view name) const { return !(*this)[name].is_null(); }

  /// A whole number from 1 to 2^24.
  int64_t size(std::string_view name, int64_t otherwise) const;
  /// A number above 0, such as an epsilon or a base.
  double positive(std::string_view name, double otherwise) const;
  /// A number from 0 to 1.
  double probability(std::string_view name, double otherwise) const;
  /// True or false.
  bool flag(std::string_view name, strict::Bool otherwise) const { return (*this)[name].boolean(otherwise); }
  /// One of Transformers' names for GELU in either form, SiLU and ReLU.
  Activation activation(std::string_view name, Activation otherwise) const;

  /// For a feature that would change the results and is not implemented: throws unless the field is empty or false.
  void refuse_if_set(std::string_view name) const;
  /// Throws an error that names the file, unless the fields agree with each other. Its message is made of texts and
  /// whole numbers.
  template <class... Parts>
  void require(strict::Bool holds, const Parts&... message) const {
    if (!holds) reject((text_of(message) + ...));
  }

 private:
  static std::string text_of(std::string_view text) { return std::string(text); }
  static std::string text_of(strict::Int number) { return std::to_string(+number); }
  [[noreturn]] void reject(const std::string& message) const;

  Json object_;
  std::vector<Json> defaults_;  // the first that has a field counts
};

}  // namespace wick::models
