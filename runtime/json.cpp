// Keeps the events of nlohmann/json's parser in one flat array, which is quick to build and small even for a
// vocabulary.
#include "wick/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/format_version.h"
#include "runtime/quote.h"

namespace wick {

// What an array or an object holds comes right after it.
struct JsonNode {
  enum Form : uint8_t { kSigned, kUnsigned, kReal };  // of a number, which is unsigned only above INT64_MAX
  struct Span {
    uint32_t start;
    uint32_t size;
  };

  const JsonNode* next() const { return this + extent; }

  JsonKind kind = JsonKind::kNull;
  Form form = kSigned;
  uint32_t extent = 1;
  Span name{};  // if it is a field
  union {
    int64_t whole = 0;
    double real;
    Span text;
  };
};

struct JsonDocument {
  template <class... Parts>
  [[noreturn]] void fail(const Parts&... parts) const {
    if (where.empty()) throw InvalidJson(concat(parts...));
    wick::fail(where, parts...);
  }

  std::string_view view(JsonNode::Span span) const { return {texts.data() + span.start, span.size}; }

  JsonNode::Span keep(std::string_view text) {
    if (texts.size() + text.size() > UINT32_MAX) fail("the JSON has over 4 GiB of text");
    texts += text;
    return {static_cast<uint32_t>(texts.size() - text.size()), static_cast<uint32_t>(text.size())};
  }

  // Copies a value to the end of the array or object that this document is.
  void append(std::string_view name, const JsonDocument& source, const JsonNode* value) {
    for (const JsonNode* node = value; node != value->next(); ++node) {
      JsonNode& copy = nodes.emplace_back(*node);
      copy.name = keep(node == value ? name : source.view(node->name));
      if (node->kind == JsonKind::kString) copy.text = keep(source.view(node->text));
    }
    nodes.front().extent += value->extent;
  }

  std::vector<JsonNode> nodes;
  std::string texts{};
  std::string where{};
};

namespace {

using enum JsonKind;
using Tree = nlohmann::json;

constexpr int64_t kLargestFile = int64_t{16} << 20;
constexpr JsonNode kMissing{};
constexpr const char* kKindNames[] = {"null", "true or false", "a number", "a string", "an array", "an object"};

struct Builder {
  std::string_view source;
  JsonDocument& document;
  JsonNode::Span name{};  // of the next value
  std::vector<size_t> unclosed{};
  std::vector<std::pair<size_t, std::string_view>> names{};  // with their hashes, which are quicker to sort

  bool null() { return add({}); }
  bool boolean(bool value) { return add({.kind = kBoolean, .whole = value}); }
  bool number_integer(int64_t value) { return add({.kind = kNumber, .whole = value}); }
  bool number_unsigned(uint64_t value) {
    const JsonNode::Form form = value > INT64_MAX ? JsonNode::kUnsigned : JsonNode::kSigned;
    return add({.kind = kNumber, .form = form, .whole = static_cast<int64_t>(value)});
  }
  bool number_float(double value, const std::string&) {
    return add({.kind = kNumber, .form = JsonNode::kReal, .real = value});
  }
  bool string(const std::string& text) { return add({.kind = kString, .text = document.keep(text)}); }
  bool binary(const Tree::binary_t&) { return false; }
  bool start_object(size_t) { return open(kObject); }
  bool start_array(size_t) { return open(kArray); }

  bool key(const std::string& text) {
    name = document.keep(text);
    return true;
  }

  bool end_array() {
    document.nodes[unclosed.back()].extent = static_cast<uint32_t>(document.nodes.size() - unclosed.back());
    unclosed.pop_back();
    return true;
  }

  bool end_object() {
    const JsonNode* object = &document.nodes[unclosed.back()];
    end_array();
    names.clear();
    for (const JsonNode* field = object + 1; field != object->next(); field = field->next())
      names.emplace_back(std::hash<std::string_view>()(document.view(field->name)), document.view(field->name));
    std::sort(names.begin(), names.end());
    const auto twice = std::adjacent_find(names.begin(), names.end());
    if (twice != names.end()) document.fail("the field ", quote(twice->second), " comes twice");
    return true;
  }

  // The message reads "[json.exception.kind] parse error at line 1, column 2: step - cause; last read: 'a long text'".
  bool parse_error(size_t position, const std::string& last_read, const std::exception& exception) const {
    std::string_view cause = exception.what();
    cause = cause.substr(0, cause.find("; last read"));
    const size_t dash = cause.find(" - ");
    cause.remove_prefix(dash != std::string_view::npos ? dash + 3 : cause.find(' ') + 1);
    const int64_t line = 1 + std::ranges::count(source.substr(0, position - 1), '\n');
    const std::string place = document.where.empty()
                                  ? "near " + quote(last_read)
                                  : concat("at byte ", position, line > 1 ? concat(", in line ", line) : "");
    document.fail("not valid JSON ", place, ": ", printable(cause.substr(0, 200)));
  }

  bool open(JsonKind kind) {
    if (unclosed.size() == kDeepestJson) document.fail("the JSON is nested more than ", kDeepestJson, " deep");
    unclosed.push_back(document.nodes.size());
    return add({.kind = kind});
  }

  bool add(const JsonNode& node) {
    document.nodes.emplace_back(node).name = std::exchange(name, {});
    return true;
  }
};

Tree tree_of(const JsonDocument& document, const JsonNode* node) {
  if (node->kind == kNull) return nullptr;
  if (node->kind == kBoolean) return node->whole != 0;
  if (node->kind == kString) return std::string(document.view(node->text));
  if (node->form == JsonNode::kReal) return node->real;
  if (node->form == JsonNode::kUnsigned) return static_cast<uint64_t>(node->whole);
  if (node->kind == kNumber) return node->whole;
  Tree tree = node->kind == kArray ? Tree::array() : Tree::object();
  for (const JsonNode* part = node + 1; part != node->next(); part = part->next()) {
    Tree& place = node->kind == kArray ? tree.emplace_back() : tree[std::string(document.view(part->name))];
    place = tree_of(document, part);
  }
  return tree;
}

std::string dump(const Tree& tree, int indent, bool ascii) {
  return tree.dump(indent, ' ', ascii, Tree::error_handler_t::replace);
}

// 2.0 counts, as far as a double is exact.
std::optional<int64_t> whole_within(const JsonNode& node, int64_t lowest, int64_t highest) {
  if (node.kind != kNumber || node.form == JsonNode::kUnsigned) return std::nullopt;
  const bool is_real = node.form == JsonNode::kReal;
  if (is_real && !(std::abs(node.real) < 0x1p53 && node.real == std::floor(node.real))) return std::nullopt;
  const int64_t value = is_real ? static_cast<int64_t>(node.real) : node.whole;
  return value >= lowest && value <= highest ? std::optional(value) : std::nullopt;
}

}  // namespace

Json::Json(JsonDocument&& document)
    : document_(std::make_shared<JsonDocument>(std::move(document))), node_(document_->nodes.data()) {}
Json::Json(std::nullptr_t) : Json(JsonDocument{{JsonNode{}}}) {}
Json::Json(bool value) : Json(JsonDocument{{JsonNode{.kind = kBoolean, .whole = value}}}) {}
Json::Json(int64_t value) : Json(JsonDocument{{JsonNode{.kind = kNumber, .whole = value}}}) {}
Json::Json(double value) : Json(JsonDocument{{JsonNode{.kind = kNumber, .form = JsonNode::kReal, .real = value}}}) {}

Json::Json(const std::string& text)
    : Json([&text] {
        JsonDocument document;
        document.nodes.push_back({.kind = kString, .text = document.keep(text)});
        return document;
      }()) {}

Json Json::array(const std::vector<Json>& items) {
  JsonDocument document{{JsonNode{.kind = kArray}}};
  for (const Json& item : items) document.append("", *item.document_, item.node_);
  return Json(std::move(document));
}

Json Json::object(const std::vector<std::pair<std::string, Json>>& fields) {
  JsonDocument document{{JsonNode{.kind = kObject}}};
  for (const auto& [name, value] : fields) document.append(name, *value.document_, value.node_);
  return Json(std::move(document));
}

Json Json::with_fields(const std::vector<std::pair<std::string, Json>>& changes,
                       const std::vector<std::string_view>& dropped) const {
  std::map<std::string_view, Json> chosen;
  for (const Json& field : fields()) chosen.insert_or_assign(field.name(), field);
  for (const auto& [name, value] : changes) chosen.insert_or_assign(name, value);
  for (const std::string_view name : dropped) chosen.erase(name);
  JsonDocument document{.nodes = {JsonNode{.kind = kObject}}, .where = where()};
  for (const auto& [name, value] : chosen) document.append(name, *value.document_, value.node_);
  return Json(std::move(document));
}

Json Json::parse(std::string_view text, std::string where, std::string_view name) {
  JsonDocument document{.nodes = {}, .where = std::move(where)};
  // The parser would take one for the end of the text.
  if (text.find('\0') != std::string_view::npos)
    document.fail("not JSON in UTF-8: it holds zero bytes, as UTF-16 does");
  document.texts.reserve(name.size() + text.size());  // no value is longer than its spelling
  Builder builder{text, document, document.keep(name)};
  Tree::sax_parse(text.begin(), text.end(), &builder);
  Json root(std::move(document));
  root.name_ = root.document_->view(root.node_->name);
  return root;
}

Json Json::read(const std::string& path) {
  Json root = parse(read_file(path, kLargestFile), printable(path));
  root.expect(kObject);
  return root;
}

bool Json::is_well_formed(std::string_view text) { return Tree::accept(text.begin(), text.end()); }

std::string Json::compact() const {
  const Tree tree = tree_of(*document_, node_);
  const std::string text = dump(tree, -1, false);
  return printable(text) == text ? text : dump(tree, -1, true);
}

std::string Json::indented() const { return dump(tree_of(*document_, node_), 2, false) + '\n'; }

Json Json::operator[](std::string_view name) const {
  expect(kObject);
  for (const JsonNode* field = node_ + 1; field != node_->next(); field = field->next()) {
    if (document_->view(field->name) == name) return part(*field, document_->view(field->name));
  }
  return part(kMissing, name);
}

std::vector<Json> Json::fields() const {
  expect(kObject);
  std::vector<Json> fields;
  for (const JsonNode* field = node_ + 1; field != node_->next(); field = field->next())
    fields.push_back(part(*field, document_->view(field->name)));
  return fields;
}

std::vector<Json> Json::items() const {
  expect(kArray);
  std::vector<Json> items;
  for (const JsonNode* item = node_ + 1; item != node_->next(); item = item->next())
    items.push_back(part(*item, name_));
  return items;
}

const std::string& Json::where() const { return document_->where; }

bool Json::is(JsonKind kind) const { return node_->kind == kind; }
bool Json::is_missing() const { return node_ == &kMissing; }
bool Json::is_set() const { return is(kBoolean) ? boolean() : !is_empty(); }

bool Json::is_empty() const {
  return is(kString) ? text().empty() : !is(kBoolean) && !is(kNumber) && node_->extent == 1;
}

bool Json::operator==(const Json& other) const {
  return is(other.node_->kind) && tree_of(*document_, node_) == tree_of(*other.document_, other.node_);
}

bool Json::boolean() const {
  expect(kBoolean);
  return node_->whole != 0;
}

int64_t Json::integer(int64_t lowest, int64_t highest) const {
  const std::optional<int64_t> value = whole_within(*node_, lowest, highest);
  if (!value) must_be(concat("a whole number from ", lowest, " to ", highest));
  return *value;
}

uint64_t Json::bits() const {
  return static_cast<uint64_t>(node_->form == JsonNode::kUnsigned ? node_->whole : integer(INT64_MIN, INT64_MAX));
}

double Json::real(double lowest, double highest) const {
  const double value = is(kNumber) ? tree_of(*document_, node_).get<double>() : std::nan("");
  if (value >= lowest && value <= highest) return value;
  must_be(std::isinf(lowest) ? "a number" : concat("a number from ", lowest, " to ", highest));
}

std::string_view Json::text() const {
  expect(kString);
  return document_->view(node_->text);
}

std::vector<int64_t> Json::integers(int64_t lowest, int64_t highest) const {
  std::vector<int64_t> values;
  for (const Json& item : items()) {
    if (!whole_within(*item.node_, lowest, highest))
      item.must_be(concat("made of whole numbers from ", lowest, " to ", highest));
    values.push_back(item.integer(lowest, highest));
  }
  return values;
}

std::vector<double> Json::reals() const {
  std::vector<double> values;
  for (const Json& item : items()) {
    if (!item.is(kNumber)) item.must_be("made of numbers");
    values.push_back(item.real());
  }
  return values;
}

std::vector<std::string> Json::texts() const {
  std::vector<std::string> texts;
  for (const Json& item : items()) {
    if (!item.is(kString)) item.must_be("made of strings");
    texts.emplace_back(item.text());
  }
  return texts;
}

std::map<std::string, std::string> Json::named_texts() const {
  std::map<std::string, std::string> texts;
  for (const Json& field : fields()) texts.emplace(field.name(), field.text());
  return texts;
}

void Json::expect(JsonKind kind) const {
  if (!is(kind)) must_be(kKindNames[static_cast<int>(kind)]);
}

void Json::check_version(int64_t newest) const {
  check_format_version(where(), (*this)["format_version"].integer(1, INT32_MAX), newest);
}

void Json::refuse(std::string_view advice) const {
  if (is_missing()) must_be("there");
  document_->fail("wick does not implement ", quote(name_), is(kArray) || is(kObject) ? "" : " = " + shown(),
                  advice.empty() ? "" : "; ", advice);
}

void Json::refuse_as(std::string_view what, std::string_view advice) const {
  document_->fail(what, ' ', shown(), " is not supported", advice.empty() ? "" : "; ", advice);
}

Json Json::part(const JsonNode& node, std::string_view name) const {
  Json value = *this;
  value.node_ = &node;
  value.name_ = name;
  return value;
}

std::string Json::shown() const {
  if (is(kString)) return quote(text());
  return is(kArray) || is(kObject) ? kKindNames[static_cast<int>(node_->kind)] : compact();
}

void Json::must_be(std::string_view wanted) const {
  if (is_missing()) document_->fail("the field ", quote(name_), " is missing");
  document_->fail(name_.empty() ? "the JSON" : quote(name_), " must be ", wanted, ", not ", shown());
}

}  // namespace wick
