// The pointer network of a TagTransformer that copies: how its decoder reads and scores the steps of edit scripts.
#pragma once

#include <cstdint>
#include <vector>

#include "models/inflection/edit_script.h"

namespace wick::models {

// The step that one row of the decoder reads. The rows of an item are adjacent.
struct ScriptRow {
  int64_t item;
  int64_t step;
  bool opens;  // a span, so that the next step must close it
};

// The weights that copying adds.
class Copier : public nn::Module {
 public:
  Copier(const Scope& at, const TagTransformerOptions& options);

  // What each source token's embedding gains from its neighbours and from its distance to the lemma's end. Attention
  // could find those too, but would take most of a short run to learn how.
  Tensor context(const data::PackedSequences& source);

 private:
  friend class Pointer;

  EditScripts scripts_;
  int64_t vocabulary_;
  nn::Slot<nn::Layer> context_embed_;
  nn::Slot<nn::Layer> side_embed_;  // for a span's last position, and for its first
  nn::Slot<nn::Layer> value_;
  nn::Slot<nn::Layer> span_query_;
  nn::Slot<nn::Layer> letter_query_;
};

// A Copier at work on one batch of encoded sources.
class Pointer {
 public:
  Pointer(Copier& weights, const data::PackedSequences& source, const Tensor& memory);

  const EditScripts& scripts() const { return weights_.scripts_; }
  EditScripts::Ids source(int64_t item) const;
  // The row that reads `step` after `before`.
  ScriptRow next(const ScriptRow& before, int64_t step) const {
    return {before.item, step, scripts().is_pointer(step) && !before.opens};
  }

  // What the decoder reads: a token's embedding, or what the encoder made of the place that a step points at.
  Tensor embed(const std::vector<ScriptRow>& rows, nn::Layer& tokens) const;
  // [rows, vocabulary + the longest source], from the decoder's output and its logits for tokens. A step that cannot
  // follow has -infinity. A token's probability includes that of pointing at it alone, as in a pointer-generator
  // network (See et al. 2017), so a single letter can be copied in one step.
  Tensor log_probabilities(const std::vector<ScriptRow>& rows, const Tensor& states, const Tensor& logits) const;

 private:
  Tensor position_logits(const std::vector<ScriptRow>& rows, const Tensor& queries) const;
  Tensor mask(const std::vector<ScriptRow>& rows) const;

  Copier& weights_;
  std::vector<int64_t> ids_;
  Packing packing_;
  int64_t longest_ = 0;
  Tensor memory_;
  Tensor keys_;  // the same as [items, longest, width]
};

}  // namespace wick::models
