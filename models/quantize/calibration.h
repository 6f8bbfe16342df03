// Rounds a Decoder layer by layer, while a text runs through both the source and what has been rounded so far.
#pragma once

#include <map>

#include "models/quantize/hessian.h"
#include "models/quantize/packed_tokens.h"

namespace wick::models {

// It holds two hidden states for each token, and one Hessian at a time. The parts must be asked for in their order.
class Calibration {
 public:
  Calibration(LanguageModel model, const data::TokenSequences& text, int64_t most_tokens, Tick tick);

  int64_t tokens() const { return tokens_; }

  CompactMatrix round_embedding(const Conversion& table);
  // All the matrices of the next layer or, after the last, of the head. The results go by their names.
  std::map<std::string, CompactMatrix> round_layer(const std::vector<Conversion>& matrices);

 private:
  struct Batch {
    PackedTokens tokens;
    Tensor exact{}, rounded{};  // the next layer's input
  };

  LanguageModel model_;
  Tick tick_;
  std::vector<Batch> batches_;
  int64_t tokens_ = 0;
  int64_t samples_ = 0;  // the distinct pairs of neighbouring tokens, so that a text that repeats counts once
  int64_t layer_ = 0;
};

}  // namespace wick::models
