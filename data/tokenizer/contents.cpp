// Writes a tokenizer.json for a tokenizer that was made from lists.
#include "data/tokenizer/contents.h"

#include "runtime/join.h"

namespace wick::data {
namespace {

std::string literal(std::string_view text) { return Json(std::string(text)).compact(); }

// Each field but one, with a comma after it.
std::string other_fields(const Json& object, std::string_view left_out) {
  std::string text;
  for (const Json& field : object.fields()) {
    if (field.name() != left_out) text += concat(literal(field.name()), ':', field.compact(), ',');
  }
  return text;
}

}  // namespace

// The long lists are joined as text, since a Json for each item would take many times their memory.
std::string TokenizerContents::json() const {
  std::vector<Json> entries;
  entries.reserve(added.size());
  for (const auto& [id, token] : added) {
    entries.push_back(Json::object({{"id", id},
                                    {"content", token.content},
                                    {"special", token.special},
                                    {"normalized", token.normalized},
                                    {"single_word", token.single_word},
                                    {"lstrip", token.lstrip},
                                    {"rstrip", token.rstrip}}));
  }
  std::vector<std::string> literals;
  std::vector<size_t> ids;
  for (const std::string_view token : tokens) {
    if (!token.empty()) ids.push_back(literals.size());
    literals.push_back(literal(token));
  }
  const auto entry = [&](size_t id) { return concat(literals[id], ':', id); };
  const auto pair = [&](tokenizing::TokenPair merge) {
    return concat('[', literals[merge.first], ',', literals[merge.second], ']');
  };
  return concat(R"({"version":"1.0","added_tokens":)", Json::array(entries).compact(), ',',
                other_fields(stages, "model"), R"("model":{)", other_fields(stages["model"], "merges"), R"("vocab":{)",
                join(ids, ",", entry), R"(},"merges":[)", join(merges, ",", pair), "]}}\n");
}

}  // namespace wick::data
