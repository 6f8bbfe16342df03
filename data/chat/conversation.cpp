// Checks lists of messages, and reads them from the files that people save them in.
#include "data/chat/conversation.h"

#include <algorithm>

#include "data/chat/text.h"
#include "data/text/text_file.h"
#include "data/text/unicode.h"
#include "runtime/file.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

using enum JsonKind;
using jinja::refuse;

// Such as tool calls, which stand in place of the content.
bool says_something(const Json& field) {
  return field.is(kArray) || field.is(kObject) ||
         (field.is(kString) && (field.name().starts_with("reasoning") || field.name() == "thinking"));
}

void check_message(const Json& message, size_t number) {
  if (!message.is(kObject) || !message["role"].is(kString) || message["role"].is_empty())
    refuse("message ", number, R"( must be an object such as {"role": "user", "content": "..."})");
  const Json content = message["content"];
  if (content.is_null()) {
    if (std::ranges::none_of(message.fields(), says_something)) refuse("message ", number, " has no \"content\"");
  } else if ((content.is(kNumber) || content.is(kBoolean)) && message["role"].text() != "tool") {
    refuse("the \"content\" of message ", number, " must be a string or a list of parts");
  }
}

// Data sets keep a field whose shape varies as a string of JSON.
Json unwrapped(const Json& field) {
  if (!field.is(kString)) return field;
  return field.is_empty() ? Json(nullptr) : Json::parse(field.text(), field.where(), field.name());
}

Json parse_document_or_lines(const std::string& text, const std::string& path) {
  const std::optional<Line> first = Lines(text).next();
  if (!first) fail(printable(path), "the file has no messages");
  if (Json::is_well_formed(text) || !Json::is_well_formed(first->text)) return Json::parse(text, printable(path));
  std::vector<Json> items;
  for (Lines lines(text); const std::optional<Line> line = lines.next();) {
    items.push_back(Json::parse(line->text, location(path, line->number)));
    if (items.back().is(kArray) || items.back().has("messages"))
      fail(printable(path), "the file has several conversations, and one is expected");
  }
  return Json::array(items);
}

}  // namespace

std::vector<Json> checked_messages(const Json& messages) {
  if (!messages.is(kArray)) refuse("the messages must be a list");
  std::vector<Json> items = messages.items();
  if (items.empty()) refuse("there are no messages");
  for (size_t i = 0; i < items.size(); ++i) check_message(items[i], i + 1);
  return items;
}

void check_role_spellings(const std::vector<Json>& messages) {
  constexpr size_t kLongestRole = 64;
  for (size_t i = 0; i < messages.size(); ++i) {
    const std::string role(messages[i]["role"].text());
    if (role.size() > kLongestRole || std::ranges::count(kRoles, role) > 0) continue;
    const std::string folded = fold_name(std::string(trim(role)));
    if (std::ranges::count(kRoles, folded) > 0)
      refuse("message ", i + 1, " has the role ", quote(role), "; write ", quote(folded));
  }
}

std::optional<std::vector<Json>> with_joined_parts(std::vector<Json> messages) {
  const auto is_text = [](const Json& part) {
    return part.is(kObject) && part["type"] == "text" && part["text"].is(kString);
  };
  bool has_parts = false;
  for (Json& message : messages) {
    if (!message["content"].is(kArray)) continue;
    const std::vector<Json> parts = message["content"].items();
    if (!std::ranges::all_of(parts, is_text)) continue;
    const Json text = join(parts, "\n", [](const Json& part) { return std::string(part["text"].text()); });
    std::vector<std::pair<std::string, Json>> fields;
    for (const Json& field : message.fields())
      fields.emplace_back(field.name(), field.name() == "content" ? text : field);
    message = Json::object(fields);
    has_parts = true;
  }
  return has_parts ? std::optional(std::move(messages)) : std::nullopt;
}

Conversation conversation_in(const Json& record) {
  std::vector<std::pair<std::string, Json>> variables;
  for (const Json& field : unwrapped(record["chat_template_kwargs"]).value_or(Json::object({})).fields()) {
    if (!field.is_null()) variables.emplace_back(field.name(), field);
  }
  if (record.has("documents")) variables.emplace_back("documents", unwrapped(record["documents"]));
  return {unwrapped(record["messages"]), {.tools = unwrapped(record["tools"]), .variables = Json::object(variables)}};
}

Conversation read_conversation(const std::string& path) {
  const Json root = parse_document_or_lines(decode_whole_text(read_file(path, kLargestTextFile), path), path);
  Conversation conversation{root};
  if (root.is(kObject)) conversation = root.has("messages") ? conversation_in(root) : Conversation{Json::array({root})};
  try {
    check_role_spellings(checked_messages(conversation.messages));
  } catch (const InvalidChat& error) {
    fail(printable(path), error.what());
  }
  return conversation;
}

}  // namespace wick::data
