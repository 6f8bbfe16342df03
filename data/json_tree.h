// Reads JSON into one flat array, which is quick to build and small even for a vocabulary.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wick::data {

enum class JsonKind : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

// What an array or an object holds comes right after it. A field is two values: its name, then its content.
struct JsonNode {
  JsonKind kind = JsonKind::kNull;
  uint32_t extent = 1;  // the number of nodes up to the next sibling
  std::string_view text;
};

// A place in a JsonTree, which must outlive it. To read it as what it is not is an error that names it.
class JsonValue {
 public:
  JsonValue(const JsonNode& node, const std::string& where, std::string_view name)
      : node_(&node), where_(&where), name_(name) {}

  bool is(JsonKind kind) const { return node_->kind == kind; }
  bool is_null() const { return is(JsonKind::kNull); }
  // What starts a message about the file.
  const std::string& where() const { return *where_; }

  // A missing field is null. Of two with one name the last counts, as in Python.
  JsonValue operator[](std::string_view name) const;
  bool boolean(bool if_null) const;
  int32_t integer(int32_t limit) const;  // from 0 to below the limit
  bool is_zero() const;
  std::string_view text() const;
  std::vector<JsonValue> items() const;
  // The fields of an object, each with its name().
  std::vector<JsonValue> fields() const;
  std::string_view name() const { return name_; }

  // Throws an error that says that the setting with this value is not implemented, and then `advice`.
  [[noreturn]] void refuse(std::string_view what, std::string_view advice = "") const;

 private:
  void expect(JsonKind kind) const;
  std::string shown() const;

  const JsonNode* node_;
  const std::string* where_;
  std::string_view name_;
};

class JsonTree {
 public:
  JsonTree(std::string_view json, std::string where);
  JsonTree(const JsonTree&) = delete;
  JsonTree& operator=(const JsonTree&) = delete;

  bool is_valid() const { return error_.empty(); }
  // Throws unless the JSON is valid.
  JsonValue root() const;

 private:
  std::string where_;
  std::string error_;
  std::string texts_;
  std::vector<JsonNode> nodes_;
};

}  // namespace wick::data
