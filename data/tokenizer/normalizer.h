// The first stage of a tokenizer, which changes the characters of a text.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "data/tokenizer/piece.h"
#include "wick/json.h"

namespace wick::data::tokenizing {

class Normalizer {
 public:
  using Step = std::function<Rewrite(const Piece&)>;

  // Takes the "normalizer" of a tokenizer.json.
  explicit Normalizer(const Json& stage);

  bool is_empty() const { return steps_.empty(); }
  // The result lasts as long as the piece and `storage` do.
  Piece run(const Piece& piece, std::optional<Rewrite>& storage) const;

 private:
  std::vector<Step> steps_;
};

}  // namespace wick::data::tokenizing
