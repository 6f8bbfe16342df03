// An encoder's results as the command and the server both write them.
#pragma once

#include <algorithm>
#include <charconv>
#include <string>

#include "runtime/utf8.h"
#include "wick/models/text_encoder.h"

namespace wick::models {

// The values of a float32 vector in the fewest digits that read back the same, which is half of what a Json takes.
inline std::string floats_text(const Tensor& vector, char separator) {
  std::string text;
  for (const float value : vector.to_vector<float>()) {
    char digits[32];
    if (!text.empty()) text += separator;
    text.append(digits, std::to_chars(digits, std::end(digits), value).ptr);
  }
  return text;
}

inline std::string text_of(const Entity& entity, const std::string& text) {
  return text.substr(entity.bytes.begin, entity.bytes.end - entity.bytes.begin);
}

// With the fields of Transformers' pipeline, whose "start" and "end" count characters.
inline Json entities_json(const std::vector<Entity>& entities, const std::string& text) {
  const auto characters = [&](size_t bytes) -> int64_t {
    return std::ranges::count_if(std::string_view(text).substr(0, bytes), [](char c) { return !is_continuation(c); });
  };
  std::vector<Json> items;
  items.reserve(entities.size());
  for (const Entity& entity : entities) {
    items.push_back(Json::object({{"entity_group", entity.label},
                                  {"score", entity.score},
                                  {"word", text_of(entity, text)},
                                  {"start", characters(entity.bytes.begin)},
                                  {"end", characters(entity.bytes.end)}}));
  }
  return Json::array(items);
}

}  // namespace wick::models
