// Reads the fields of a model's config.json.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "wick/json.h"
#include "wick/ops/linear.h"

namespace wick::models {

/// A JSON object whose fields have defaults. A field of the wrong kind or out of range is an error that names it and
/// its file. One that nobody asks for is set aside, as Transformers does.
class Config {
 public:
  /// Throws unless it is an object.
  explicit Config(Json object) : object_(std::move(object)) { object_.expect(JsonKind::kObject); }

  /// The whole object.
  const Json& json() const { return object_; }
  /// A field as it is, which is null if it is missing.
  Json operator[](std::string_view name) const { return object_[name]; }
  /// Whether a field is there and not null.
  bool has(std::string_view name) const { return object_.has(name); }

  /// A whole number from 1 to 2^24.
  int64_t size(std::string_view name, int64_t otherwise) const;
  /// A number above 0, such as an epsilon or a base.
  double positive(std::string_view name, double otherwise) const;
  /// A number from 0 to 1.
  double probability(std::string_view name, double otherwise) const;
  /// True or false.
  bool flag(std::string_view name, strict::Bool otherwise) const { return object_[name].boolean(otherwise); }
  /// One of Transformers' names for GELU in either form, SiLU and ReLU.
  Activation activation(std::string_view name, Activation otherwise) const;

  /// For a feature that would change the results and is not implemented: throws unless the field is empty or false.
  void refuse_if_set(std::string_view name) const;
  /// Throws an error that names the file, unless the fields agree with each other.
  void require(strict::Bool holds, const std::string& otherwise) const;

 private:
  Json object_;
};

}  // namespace wick::models
