// Sequences laid end to end, for running a Decoder one part at a time.
#pragma once

#include <numeric>

#include "runtime/fail.h"
#include "wick/models/decoder.h"
#include "wick/models/language_model.h"

namespace wick::models {

inline Decoder& decoder_of(const LanguageModel& model) { return static_cast<Decoder&>(model.network()); }

struct PackedTokens {
  // Adds the first so many tokens of a sequence.
  void add(const data::TokenSequence& sequence, int64_t count) {
    ids.insert(ids.end(), sequence.tokens.begin(), sequence.tokens.begin() + count);
    positions.resize(ids.size());
    std::iota(positions.end() - count, positions.end(), 0);
    lengths.push_back(count);
  }
  int64_t size() const { return std::ssize(ids); }

  Pass pass(int64_t layer) const {
    return {.packing = Packing(lengths), .positions = tensor(positions), .layer = layer};
  }
  // The input of the first layer.
  Tensor embedded(const LanguageModel& model) const {
    for (const int64_t length : lengths) {
      if (length > model.config().context)
        fail("LanguageModel", "a sequence of ", length, " tokens does not fit the context of ", model.config().context);
    }
    return decoder_of(model).embed(tensor(ids, model.device()), pass(0));
  }

  std::vector<int64_t> ids, positions, lengths;
};

}  // namespace wick::models
