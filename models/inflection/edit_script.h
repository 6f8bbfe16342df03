// A form as a script that writes some tokens and copies others from its lemma: "singen" to "gesungen" is g, e, s, u and
// a copy of "ngen".
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "wick/data/vocabulary.h"
#include "wick/models/tag_transformer.h"

namespace wick::models {

// Whether a model with these vocabularies could copy.
inline bool share_characters(const data::Vocabularies& both) {
  return both.source.characters() == both.target.characters() && both.target.tags().empty();
}

// Tokens that a source and its target share.
struct SharedSpan {
  int64_t in_source;
  int64_t in_target;
  int64_t length;
};

// Both sides give a character the same id below `vocabulary`, and tags have the ids from there on.
//
// A step of a script is a token to write, or `vocabulary` + a position in the source. Positions come in pairs: the
// first and the last token of a span. A span has at least two, so a script is never longer than what it writes.
class EditScripts {
 public:
  using Ids = std::span<const int64_t>;

  explicit EditScripts(int64_t vocabulary) : vocabulary_(vocabulary) {}

  bool is_character(int64_t id) const { return id >= data::kUnk && id < vocabulary_; }
  bool is_pointer(int64_t step) const { return step >= vocabulary_; }
  int64_t position(int64_t step) const { return step - vocabulary_; }

  // Refuses ids that would be taken for positions.
  void check(Ids target) const;
  // The spans to copy, in the target's order. It takes the longest first, and no token twice.
  std::vector<SharedSpan> spans(Ids source, Ids target) const;
  // The script that writes `target` with those.
  std::vector<int64_t> script(Ids source, Ids target) const;
  // What the script that `decoded` has as its tokens writes, cut off where it and EOS exceed `max_length`. A lone UNK
  // is a copy of the first one in the source that no span has.
  Hypothesis apply(Ids source, const Hypothesis& decoded, int64_t max_length) const;

 private:
  int64_t vocabulary_;
};

}  // namespace wick::models
