// Collects the events of nlohmann/json's parser. No other file of this layer pays for compiling that library.
#include "data/json_tree.h"

#include <charconv>
#include <nlohmann/json.hpp>
#include <utility>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr JsonNode kMissing;
constexpr const char* kKindNames[] = {"null", "true or false", "a number", "a string", "an array", "an object"};

struct Builder {
  std::vector<JsonNode>& nodes;
  std::string& texts;
  std::string& error;
  std::vector<size_t> unclosed;

  bool null() { return add(JsonKind::kNull, "null"); }
  bool boolean(bool value) { return add(JsonKind::kBoolean, value ? "true" : "false"); }
  bool number_integer(int64_t value) { return add(JsonKind::kNumber, keep(std::to_string(value))); }
  bool number_unsigned(uint64_t value) { return add(JsonKind::kNumber, keep(std::to_string(value))); }
  bool number_float(double, const std::string& spelling) { return add(JsonKind::kNumber, keep(spelling)); }
  bool string(const std::string& text) { return add(JsonKind::kString, keep(text)); }
  bool key(const std::string& text) { return string(text); }
  bool binary(const nlohmann::json::binary_t&) { return false; }
  bool start_object(size_t) { return open(JsonKind::kObject); }
  bool start_array(size_t) { return open(JsonKind::kArray); }
  bool end_object() { return end_array(); }

  bool end_array() {
    nodes[unclosed.back()].extent = static_cast<uint32_t>(nodes.size() - unclosed.back());
    unclosed.pop_back();
    return true;
  }

  // The message reads "[json.exception.kind] parse error at line 1, column 2: cause; last read: 'a long text'".
  bool parse_error(size_t position, const std::string&, const std::exception& exception) {
    std::string_view cause = exception.what();
    cause = cause.substr(0, cause.find("; last read"));
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find(' ') + 1);
    error = concat("not valid JSON at byte ", position, ": ", printable(cause.substr(0, 200)));
    return false;
  }

  bool open(JsonKind kind) {
    unclosed.push_back(nodes.size());
    return add(kind, {});
  }

  bool add(JsonKind kind, std::string_view text) {
    nodes.push_back({.kind = kind, .text = text});
    return true;
  }

  std::string_view keep(std::string_view text) {
    texts += text;
    return std::string_view(texts).substr(texts.size() - text.size());
  }
};

}  // namespace

JsonTree::JsonTree(std::string_view json, std::string where) : where_(std::move(where)) {
  texts_.reserve(json.size());  // no value is longer than its spelling, so the texts never move
  Builder builder{nodes_, texts_, error_};
  nlohmann::json::sax_parse(json.begin(), json.end(), &builder);
}

JsonValue JsonTree::root() const {
  if (!is_valid()) fail(where_, error_);
  return {nodes_.front(), where_, ""};
}

JsonValue JsonValue::operator[](std::string_view name) const {
  const JsonNode* found = &kMissing;
  for (const JsonValue& field : fields()) {
    if (field.name_ == name) found = field.node_;
  }
  return {*found, *where_, name};
}

bool JsonValue::boolean(bool if_null) const {
  if (is_null()) return if_null;
  expect(JsonKind::kBoolean);
  return node_->text == "true";
}

int32_t JsonValue::integer(int32_t limit) const {
  expect(JsonKind::kNumber);
  int32_t value = -1;
  const char* end = node_->text.data() + node_->text.size();
  if (std::from_chars(node_->text.data(), end, value).ptr != end || value < 0 || value >= limit) {
    fail(*where_, quote(name_), " must be a whole number from 0 to ", limit - 1, ", not ", shown());
  }
  return value;
}

bool JsonValue::is_zero() const {
  return is(JsonKind::kNumber) && node_->text.find_first_of("123456789") == std::string_view::npos;
}

std::string_view JsonValue::text() const {
  expect(JsonKind::kString);
  return node_->text;
}

std::vector<JsonValue> JsonValue::items() const {
  expect(JsonKind::kArray);
  std::vector<JsonValue> items;
  for (const JsonNode* item = node_ + 1; item != node_ + node_->extent; item += item->extent) {
    items.emplace_back(*item, *where_, name_);
  }
  return items;
}

std::vector<JsonValue> JsonValue::fields() const {
  expect(JsonKind::kObject);
  std::vector<JsonValue> fields;
  for (const JsonNode* key = node_ + 1; key != node_ + node_->extent; key += 1 + key[1].extent) {
    fields.emplace_back(key[1], *where_, key->text);
  }
  return fields;
}

void JsonValue::refuse(std::string_view what, std::string_view advice) const {
  fail(*where_, what, ' ', shown(), " is not supported", advice.empty() ? "" : "; ", advice);
}

void JsonValue::expect(JsonKind kind) const {
  if (is(kind)) return;
  if (node_ == &kMissing) fail(*where_, "the field ", quote(name_), " is missing");
  fail(*where_, name_.empty() ? "the JSON" : quote(name_), " must be ", kKindNames[static_cast<int>(kind)], ", not ",
       shown());
}

std::string JsonValue::shown() const {
  if (is(JsonKind::kString)) return quote(node_->text);
  return std::string(node_->text.empty() ? kKindNames[static_cast<int>(node_->kind)] : node_->text.substr(0, 40));
}

}  // namespace wick::data
