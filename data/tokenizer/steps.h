// Makes the steps of a tokenizer's stages, as a tokenizer.json would have them.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "wick/json.h"

namespace wick::data::tokenizing {

using Fields = std::vector<std::pair<std::string, Json>>;

inline Json step(const char* type, Fields fields = {}) {
  fields.emplace_back("type", type);
  return Json::object(fields);
}

inline Json sequence(const char* list, const std::vector<Json>& steps) {
  return step("Sequence", {{list, Json::array(steps)}});
}

inline Json replace(const char* from, const char* to) {
  return step("Replace", {{"pattern", Json::object({{"String", from}})}, {"content", to}});
}

}  // namespace wick::data::tokenizing
