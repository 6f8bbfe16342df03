// Spells out what a reader gave, so that a test can compare it with one string.
#pragma once

#include <string>

#include "runtime/join.h"
#include "wick/data/corpus.h"

namespace wick::test {

// "lemma|form|tags", with + between the tags.
inline std::string spell(const data::Example& example, data::Format format = data::Format::kColumns) {
  return data::join_word(example.lemma, format) + '|' + data::join_word(example.form, format) + '|' +
         join(example.tags, "+");
}

// One line for each example.
inline std::string spell(const data::Corpus& corpus) {
  std::string text;
  for (const data::Example& example : corpus.examples) text += spell(example, corpus.format) + '\n';
  return text;
}

}  // namespace wick::test
