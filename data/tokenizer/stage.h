// What the stages of a tokenizer.json have in common: sequences of steps, and a table of the kinds of step.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::data::tokenizing {

// The steps of a stage, which is null, one step, or a Sequence that has more of them in the field `list`.
inline std::vector<Json> steps_of(const Json& stage, std::string_view list) {
  constexpr int kMostSteps = 64;
  std::vector<Json> steps;
  if (stage.is_null()) return steps;
  std::vector<Json> waiting = {stage};
  for (int count = 0; !waiting.empty(); ++count) {
    if (count > kMostSteps) fail(stage.where(), quote(stage.name()), " has more than ", kMostSteps, " steps");
    const Json step = waiting.back();
    waiting.pop_back();
    if (step["type"].text() == "Sequence") {
      const std::vector<Json> inner = step[list].items();
      waiting.insert(waiting.end(), inner.rbegin(), inner.rend());
    } else {
      steps.push_back(step);
    }
  }
  return steps;
}

template <class Value>
struct Kind {
  std::string_view name;
  Value value;
};

// The value in the row that `name` names. For any other name, the error lists the table.
template <class Value, size_t kCount>
Value find_kind(const Kind<Value> (&kinds)[kCount], const Json& name, std::string_view what) {
  std::string known = "wick has ";
  for (size_t i = 0; i < kCount; ++i) {
    if (kinds[i].name == name.text()) return kinds[i].value;
    known.append(i == 0 ? "" : i + 1 < kCount ? ", " : " and ").append(kinds[i].name);
  }
  name.refuse_as(what, known);
}

// A step may put this much in place of one character, and all steps together may grow a text by this factor.
inline constexpr size_t kLongestInsertion = 256;

inline std::string read_insertion(const Json& field) {
  if (field.text().size() > kLongestInsertion) {
    fail(field.where(), quote(field.name()), " has more than ", kLongestInsertion, " bytes");
  }
  return std::string(field.text());
}

inline void check_growth(std::string_view where, size_t before, size_t after) {
  if (after > (before + 1) * kLongestInsertion) {
    fail(where, "the tokenizer's steps make ", after, " bytes of ", before);
  }
}

// Where Metaspace puts a space in front, in the pre-tokenizer and in the decoder.
enum class PrependScheme : uint8_t { kAlways, kFirst, kNever };

inline PrependScheme read_prepend_scheme(const Json& step) {
  using enum PrependScheme;
  constexpr Kind<PrependScheme> kSchemes[] = {{"always", kAlways}, {"first", kFirst}, {"never", kNever}};
  if (!step["add_prefix_space"].boolean(true)) return kNever;
  return step.has("prepend_scheme") ? find_kind(kSchemes, step["prepend_scheme"], "the prepend_scheme") : kAlways;
}

}  // namespace wick::data::tokenizing
