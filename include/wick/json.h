// Reads and writes JSON, as in a model's config. No user of it compiles the JSON library.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wick/error.h"

namespace wick {

/// The most arrays and objects that may lie one within another.
inline constexpr int kDeepestJson = 32;

/// What a value is.
enum class JsonKind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

/// The error about a text that is from no file, and so is the fault of whoever sent it.
struct InvalidJson : Error {
  using Error::Error;
};

struct JsonDocument;
struct JsonNode;

/// A value that never changes, and shares its memory with its copies and its parts. To read it as what it is not is an
/// error that names its file and its field.
class Json {
 public:
  /// From a C++ value.
  Json(std::nullptr_t);
  Json(bool value);
  Json(int value) : Json(int64_t{value}) {}
  Json(int64_t value);
  Json(double value);
  Json(const char* text) : Json(std::string(text)) {}
  Json(const std::string& text);
  Json(const std::vector<std::string>& texts) : Json(array({texts.begin(), texts.end()})) {}
  Json(const std::map<std::string, std::string>& texts) : Json(object({texts.begin(), texts.end()})) {}
  /// From its items.
  static Json array(const std::vector<Json>& items);
  /// From its fields. Of two with one name, the last is written.
  static Json object(const std::vector<std::pair<std::string, Json>>& fields);
  /// A copy of this object, with the same where(), in which the `changes` are set and the fields `dropped` are gone.
  Json with_fields(const std::vector<std::pair<std::string, Json>>& changes,
                   const std::vector<std::string_view>& dropped = {}) const;

  /// It refuses a field that comes twice, and nesting beyond kDeepestJson. `where` starts every message. It is empty
  /// for a text that is not from a file, and `name` then says what the text is the value of.
  static Json parse(std::string_view text, std::string where = "", std::string_view name = "");
  /// A file of at most 16 MiB that holds an object.
  static Json read(const std::string& path);
  /// Whether the text has JSON's grammar.
  static bool is_well_formed(std::string_view text);

  /// Fields are sorted, a number that is not finite becomes null, and bytes that are not UTF-8 become U+FFFD.
  /// compact() is safe to show on a terminal. line() and indented() end with a line break.
  std::string compact() const;
  std::string line() const { return compact() + '\n'; }
  std::string indented() const;

  /// A field. A missing one is null, and refers to `name` for its messages.
  Json operator[](std::string_view name) const;
  /// Whether a field is there and not null.
  bool has(std::string_view name) const { return !(*this)[name].is_null(); }
  /// This value, unless it is null.
  Json value_or(const Json& if_null) const { return is_null() ? if_null : *this; }
  /// The fields() of an object and the items() of an array, in the order of the text.
  std::vector<Json> fields() const;
  std::vector<Json> items() const;
  /// The name() of its field, which for an item is its array's, and where() it is from.
  std::string_view name() const { return name_; }
  const std::string& where() const;

  /// What it is. Empty are null, "", [] and {}, and set is what is neither empty nor false.
  /// @{
  bool is(JsonKind kind) const;
  bool is_null() const { return is(JsonKind::kNull); }
  bool is_missing() const;
  bool is_empty() const;
  bool is_set() const;
  bool operator==(const Json& other) const;
  /// @}

  /// The value in C++. bits() takes any whole number that 64 bits hold, with a sign or without. What text() gives lasts
  /// as long as any value from the same text.
  /// @{
  bool boolean() const;
  bool boolean(bool if_null) const { return is_null() ? if_null : boolean(); }
  int64_t integer(int64_t lowest, int64_t highest) const;
  uint64_t bits() const;
  double real(double lowest = -HUGE_VAL, double highest = HUGE_VAL) const;
  std::string_view text() const;
  std::vector<int64_t> integers(int64_t lowest, int64_t highest) const;
  std::vector<double> reals() const;
  std::vector<std::string> texts() const;
  std::map<std::string, std::string> named_texts() const;
  /// @}

  /// Throws unless it is of this kind.
  void expect(JsonKind kind) const;
  /// Throws unless "format_version" is from 1 to `newest`.
  void check_version(int64_t newest) const;
  /// refuse() and refuse_as() throw an error that shows the value as one that wick lacks. The first calls it by its
  /// name.
  [[noreturn]] void refuse(std::string_view advice = "") const;
  [[noreturn]] void refuse_as(std::string_view what, std::string_view advice = "") const;

 private:
  explicit Json(JsonDocument&& document);
  Json part(const JsonNode& node, std::string_view name) const;
  std::string shown() const;
  [[noreturn]] void must_be(std::string_view wanted) const;

  std::shared_ptr<const JsonDocument> document_;
  const JsonNode* node_;
  std::string_view name_;
};

}  // namespace wick
