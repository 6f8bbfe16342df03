// Chooses the fields of a record that make its document, and accounts for the others.
#include "data/text/record.h"

#include <algorithm>

#include "data/chat/conversation.h"
#include "data/image/listing.h"
#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::data {
namespace {

constexpr size_t kMostSkipped = 50;

// What data sets call the parts of an example, as opposed to facts about it, such as "id" or "source".
constexpr std::string_view kPartNames[] = {"prompt",      "completion", "messages", "conversations", "system",
                                           "instruction", "context",    "input",    "output",        "question",
                                           "answer",      "response",   "target",   "chosen",        "rejected"};

bool is_part(const Json& field) { return std::ranges::count(kPartNames, lower_case(field.name())) > 0; }

[[noreturn]] void refuse_field(const Json& field) {
  fail(field.where(), "the field ", quote(field.name()), " would be left out; ", kExpectedRecords);
}

// Many data sets have a "text" that was put together from their other fields.
bool is_copied_into(const Document& document, const Json& field) {
  if (!field.is(JsonKind::kString)) return false;
  const auto has_it = [&](const std::string& text) { return text.find(field.text()) != std::string::npos; };
  return has_it(document.text) || (document.prompt && has_it(*document.prompt));
}

void check_other_fields(const Json& record, const Document& document, std::set<std::string>& skipped) {
  const std::vector<Json> fields = record.fields();
  // An answer such as "2" is in many a question by chance. So a text counts as put together only from two parts.
  const Json* copied = nullptr;
  int copies = 0;
  for (const Json& field : fields) {
    const std::string_view name = field.name();
    if (document.prompt ? name == "prompt" || name == "completion" : name == "text") continue;
    if (field.is_empty()) continue;
    if (is_part(field)) {
      if (!is_copied_into(document, field)) refuse_field(field);
      copied = &field;
      ++copies;
    }
    if (skipped.size() < kMostSkipped) skipped.emplace(name);
  }
  if (copies == 1 && !document.prompt) refuse_field(*copied);
}

// Many data sets repeat the first message as "prompt", or the whole conversation as "text".
void check_conversation(const Json& record, std::set<std::string>& skipped) {
  Document said;
  try {
    const std::vector<Json> messages = checked_messages(conversation_in(record).messages);
    check_role_spellings(messages);
    for (const Json& message : with_joined_parts(messages).value_or(messages)) {
      if (message["content"].is(JsonKind::kString)) said.text += message["content"].text();
    }
  } catch (const InvalidChat& error) {
    fail(record.where(), error.what());
  }
  for (const Json& field : record.fields()) {
    if (field.is_empty() || std::ranges::count(kConversationFields, field.name()) > 0) continue;
    if (is_part(field) && !is_copied_into(said, field)) refuse_field(field);
    if (skipped.size() < kMostSkipped) skipped.emplace(field.name());
  }
}

}  // namespace

Document read_record(const Line& line, const std::string& path, std::set<std::string>& skipped) {
  const std::string where = location(path, line.number);
  const std::string_view json = trim(line.text);
  if (json == "{") fail(where, "the record is spread over several lines; ", kExpectedRecords);
  if (!json.starts_with('{')) fail(where, kExpectedRecords, ", but found ", quote(line.text));
  const Json record = Json::parse(json, where);
  if (!record["messages"].is_empty()) {
    check_conversation(record, skipped);
    return {.text = std::string(json), .line = line.number, .is_conversation = true};
  }
  const auto has = [&](const char* name) { return record.has(name); };
  const bool is_pair = has("text") ? has("prompt") && has("completion") : has("prompt") || has("completion");
  if (!is_pair && !has("text")) {
    if (has("messages")) fail(where, "there are no messages");
    if (has("conversations"))
      fail(where, R"("conversations" is not supported; give "messages", each with a "role" and a "content")");
    fail(where, kExpectedRecords, ", but found ", quote(line.text));
  }
  const Json text = record[is_pair ? "completion" : "text"];
  Document document{.text = std::string(text.text()), .line = line.number};
  if (is_pair) document.prompt = record["prompt"].text();
  if (is_pair && document.text.empty()) fail(where, quote(text.name()), " is empty");
  check_other_fields(record, document, skipped);
  return document;
}

}  // namespace wick::data
