// Wraps nlohmann/json, and turns its exceptions into errors that name the file and the field.
#include "models/json.h"

#include <cmath>
#include <nlohmann/json.hpp>
#include <set>

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/format_version.h"
#include "runtime/quote.h"

namespace wick {
namespace {

using Node = nlohmann::json;

constexpr int64_t kLargestFile = int64_t{16} << 20;
constexpr int kDeepest = 32;

std::string dump(const Node& node, int indent, bool ascii) {
  return node.dump(indent, ' ', ascii, Node::error_handler_t::replace);
}

using Order = std::map<std::string, std::vector<std::string>>;

Node parse(const std::string& where, const std::string& bytes, Order& order) {
  if (bytes.find('\0') != std::string::npos) fail(where, "not JSON in UTF-8: it holds zero bytes, as UTF-16 does");
  // The library would keep the last of two fields with one name, and nest without limit.
  std::vector<std::set<std::string>> names;
  std::string top_field;
  const auto check = [&](int depth, Node::parse_event_t event, Node& node) {
    if (depth > kDeepest) fail(where, "the JSON is nested more than ", kDeepest, " deep");
    if (event == Node::parse_event_t::object_start) names.emplace_back();
    if (event == Node::parse_event_t::object_end) names.pop_back();
    if (event == Node::parse_event_t::key && !names.back().insert(node.get<std::string>()).second) {
      fail(where, "the field ", quote(node.get<std::string>()), " comes twice");
    }
    if (event == Node::parse_event_t::key && depth == 1) top_field = node.get<std::string>();
    if (event == Node::parse_event_t::key && depth == 2) order[top_field].push_back(node.get<std::string>());
    return true;
  };
  try {
    return Node::parse(bytes, check);
  } catch (const Node::exception& error) {
    const std::string_view message = error.what();  // "[json.exception.kind.number] cause"
    fail(where, "not valid JSON: ", printable(message.substr(message.find(' ') + 1, 300)));
  }
}

std::string shown(const Node& node) {
  if (node.is_string()) return quote(node.get<std::string>());
  return node.is_primitive() ? dump(node, -1, true) : concat("an ", node.type_name());
}

[[noreturn]] void wrong_kind(const std::string& where, const std::string& name, const std::string& wanted,
                             const Node& found) {
  fail(where, quote(name), " must be ", wanted, ", not ", shown(found));
}

const Node& field(const std::string& where, const Node& root, const std::string& name) {
  const auto found = root.find(name);
  if (found == root.end()) fail(where, "the field ", quote(name), " is missing");
  return *found;
}

bool is_whole_within(const Node& node, int64_t lowest, int64_t highest) {
  const double value = node.is_number() ? node.get<double>() : NAN;
  return value >= static_cast<double>(lowest) && value <= static_cast<double>(highest) && value == std::floor(value);
}

const Node& array_field(const std::string& where, const Node& root, const std::string& name) {
  const Node& node = field(where, root, name);
  if (!node.is_array()) wrong_kind(where, name, "an array", node);
  return node;
}

}  // namespace

struct Json::Value {
  Node node;
};

Json::Json(Value value) : value_(std::make_shared<const Value>(std::move(value))) {}
Json::Json(std::nullptr_t) : Json(Value{Node()}) {}
Json::Json(bool value) : Json(Value{Node(value)}) {}
Json::Json(int64_t value) : Json(Value{Node(value)}) {}
Json::Json(double value) : Json(Value{Node(value)}) {}
Json::Json(const std::string& text) : Json(Value{Node(text)}) {}
Json::Json(const std::vector<std::string>& texts) : Json(Value{Node(texts)}) {}
Json::Json(const std::map<std::string, std::string>& texts) : Json(Value{Node(texts)}) {}

Json Json::array(const std::vector<Json>& items) {
  Node node = Node::array();
  for (const Json& item : items) node.push_back(item.value_->node);
  return Json(Value{std::move(node)});
}

Json Json::object(const std::vector<std::pair<std::string, Json>>& fields) {
  Node node = Node::object();
  for (const auto& [name, value] : fields) node[name] = value.value_->node;
  return Json(Value{std::move(node)});
}

std::string Json::line() const { return compact() + '\n'; }

std::string Json::compact() const {
  const std::string text = dump(value_->node, -1, false);
  return printable(text) == text ? text : dump(value_->node, -1, true);
}

std::string Json::indented() const { return dump(value_->node, 2, false) + '\n'; }

JsonFile::JsonFile(const std::string& path) : where_(printable(path)) {
  const auto order = std::make_shared<Order>();
  root_ = Json(Json::Value{parse(where_, read_file(path, kLargestFile), *order)});
  order_ = order;
  if (!root_.value_->node.is_object()) fail(where_, "the JSON must be an object, {...}");
}

void JsonFile::check_version(int64_t newest) const {
  check_format_version(where_, integer("format_version", 1, INT32_MAX), newest);
}

bool JsonFile::has(const std::string& name) const {
  const Node& root = root_.value_->node;
  return root.contains(name) && !root[name].is_null();
}

bool JsonFile::has_object(const std::string& name) const { return has(name) && root_.value_->node[name].is_object(); }

bool JsonFile::has_array(const std::string& name) const { return has(name) && root_.value_->node[name].is_array(); }

bool JsonFile::has_text(const std::string& name) const { return has(name) && root_.value_->node[name].is_string(); }

bool JsonFile::is_set(const std::string& name) const {
  if (!has(name)) return false;
  const Node& node = root_.value_->node[name];
  return !node.empty() && node != Node(false) && node != Node("");
}

void JsonFile::refuse(const std::string& name, const std::string& advice) const {
  const Node& node = field(where_, root_.value_->node, name);
  fail(where_, "wick does not implement ", quote(name), node.is_primitive() ? " = " + shown(node) : "",
       advice.empty() ? "" : "; ", advice);
}

std::vector<std::string> JsonFile::names_in(const std::string& object) const {
  return this->object(object).names().empty() ? std::vector<std::string>() : order_->at(object);
}

std::vector<std::string> JsonFile::names() const {
  std::vector<std::string> names;
  for (const auto& item : root_.value_->node.items()) names.push_back(item.key());
  return names;
}

Json JsonFile::value(const std::string& name) const {
  return Json(Json::Value{field(where_, root_.value_->node, name)});
}

JsonFile JsonFile::object(const std::string& name) const {
  const Node& node = field(where_, root_.value_->node, name);
  if (!node.is_object()) wrong_kind(where_, name, "an object", node);
  JsonFile part = *this;
  part.root_ = Json(Json::Value{node});
  return part;
}

bool JsonFile::boolean(const std::string& name) const {
  const Node& node = field(where_, root_.value_->node, name);
  if (!node.is_boolean()) wrong_kind(where_, name, "true or false", node);
  return node.get<bool>();
}

int64_t JsonFile::integer(const std::string& name, int64_t lowest, int64_t highest) const {
  const Node& node = field(where_, root_.value_->node, name);
  if (!is_whole_within(node, lowest, highest)) {
    wrong_kind(where_, name, concat("a whole number from ", lowest, " to ", highest), node);
  }
  return node.get<int64_t>();
}

double JsonFile::real(const std::string& name, double lowest, double highest) const {
  const Node& node = field(where_, root_.value_->node, name);
  const double value = node.is_number() ? node.get<double>() : NAN;
  if (!(value >= lowest && value <= highest)) {
    wrong_kind(where_, name, concat("a number from ", lowest, " to ", highest), node);
  }
  return value;
}

std::vector<int64_t> JsonFile::integers(const std::string& name, int64_t lowest, int64_t highest) const {
  std::vector<int64_t> values;
  for (const Node& item : array_field(where_, root_.value_->node, name)) {
    if (!is_whole_within(item, lowest, highest)) {
      wrong_kind(where_, name, concat("made of whole numbers from ", lowest, " to ", highest), item);
    }
    values.push_back(item.get<int64_t>());
  }
  return values;
}

std::vector<double> JsonFile::reals(const std::string& name) const {
  std::vector<double> values;
  for (const Node& item : array_field(where_, root_.value_->node, name)) {
    if (!item.is_number()) wrong_kind(where_, name, "made of numbers", item);
    values.push_back(item.get<double>());
  }
  return values;
}

std::string JsonFile::text(const std::string& name) const {
  const Node& node = field(where_, root_.value_->node, name);
  if (!node.is_string()) wrong_kind(where_, name, "a string", node);
  return node.get<std::string>();
}

std::vector<std::string> JsonFile::texts(const std::string& name) const {
  std::vector<std::string> texts;
  for (const Node& item : array_field(where_, root_.value_->node, name)) {
    if (!item.is_string()) wrong_kind(where_, name, "made of strings", item);
    texts.push_back(item.get<std::string>());
  }
  return texts;
}

std::map<std::string, std::string> JsonFile::named_texts(const std::string& name) const {
  const JsonFile part = object(name);
  std::map<std::string, std::string> texts;
  for (const std::string& key : part.names()) texts[key] = part.text(key);
  return texts;
}

}  // namespace wick
