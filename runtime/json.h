// Reads and writes JSON. Only json.cpp pays for compiling the JSON library.
#pragma once

#include <cmath>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wick/error.h"

namespace wick {

inline constexpr int kDeepestJson = 32;

enum class JsonKind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

// The error about a text that is from no file, and so is the fault of whoever sent it.
struct InvalidJson : Error {
  using Error::Error;
};

struct JsonDocument;
struct JsonNode;

// A value that never changes, and shares its memory with its copies and its parts. To read it as what it is not is an
// error that names its file and its field.
class Json {
 public:
  Json(std::nullptr_t);
  Json(bool value);
  Json(int64_t value);
  Json(double value);
  Json(const char* text) : Json(std::string(text)) {}
  Json(const std::string& text);
  Json(const std::vector<std::string>& texts) : Json(array({texts.begin(), texts.end()})) {}
  Json(const std::map<std::string, std::string>& texts) : Json(object({texts.begin(), texts.end()})) {}
  static Json array(const std::vector<Json>& items);
  // Of two fields with one name, the last is written.
  static Json object(const std::vector<std::pair<std::string, Json>>& fields);

  // It refuses a field that comes twice, and nesting beyond kDeepestJson. `where` starts every message. It is empty for
  // a text that is not from a file, and `name` then says what the text is the value of.
  static Json parse(std::string_view text, std::string where = "", std::string_view name = "");
  // A file of at most 16 MiB that holds an object.
  static Json read(const std::string& path);
  // Whether the text has JSON's grammar.
  static bool is_well_formed(std::string_view text);

  // Fields are sorted, a number that is not finite becomes null, and bytes that are not UTF-8 become U+FFFD.
  // compact() is safe to show on a terminal. The other two end with a line break.
  std::string compact() const;
  std::string line() const { return compact() + '\n'; }
  std::string indented() const;

  // A missing field is null, and refers to `name` for its messages.
  Json operator[](std::string_view name) const;
  bool has(std::string_view name) const { return !(*this)[name].is_null(); }
  Json value_or(const Json& if_null) const { return is_null() ? if_null : *this; }
  // Both in the order of the text. An item has the name() of its array.
  std::vector<Json> fields() const;
  std::vector<Json> items() const;
  std::string_view name() const { return name_; }
  const std::string& where() const;

  bool is(JsonKind kind) const;
  bool is_null() const { return is(JsonKind::kNull); }
  bool is_missing() const;
  bool is_empty() const;  // null, "", [] or {}
  bool is_set() const;    // neither empty nor false
  bool operator==(const Json& other) const;

  bool boolean() const;
  bool boolean(bool if_null) const { return is_null() ? if_null : boolean(); }
  int64_t integer(int64_t lowest, int64_t highest) const;
  // Any whole number that 64 bits hold, with a sign or without.
  uint64_t bits() const;
  double real(double lowest = -HUGE_VAL, double highest = HUGE_VAL) const;
  // It lasts as long as any value from the same text.
  std::string_view text() const;
  std::vector<int64_t> integers(int64_t lowest, int64_t highest) const;
  std::vector<double> reals() const;
  std::vector<std::string> texts() const;
  std::map<std::string, std::string> named_texts() const;

  void expect(JsonKind kind) const;
  // Throws unless "format_version" is from 1 to `newest`.
  void check_version(int64_t newest) const;
  // Both throw an error that shows the value as one that wick lacks. The first calls it by its name.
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
