// Beam search over a batch, apart from any model. With a beam of one it is greedy decoding.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "wick/models/tag_transformer.h"

namespace wick::models {

// The caller scores the next token for each live beam, and then rearranges its own state by parents(). Beams are
// ordered by item, and an item's beams disappear once none of them can beat its best finished hypothesis.
class BeamSearch {
 public:
  BeamSearch(int64_t items, int64_t beam_size, int64_t start_token, int64_t end_token);

  bool done() const { return beams_.empty(); }
  // For each live beam: its last token, and the beam of the previous step that it extends.
  std::vector<int64_t> last_tokens() const;
  std::vector<int64_t> parents() const;
  // For each item, the number of its live beams.
  std::vector<int64_t> beams_per_item() const;

  // Takes [live beams, vocabulary] log-probabilities. A token at -infinity or NaN is never chosen.
  void advance(std::span<const float> log_probabilities);

  // Each item's best finished hypothesis or, if it has none, its best live one.
  std::vector<Hypothesis> results() const;

 private:
  struct Beam {
    int64_t item = 0;
    int64_t parent = 0;
    Hypothesis hypothesis;
  };

  void extend_item(size_t first, size_t last, std::span<const float> log_probabilities, std::vector<Beam>& next);

  int64_t beam_size_;
  int64_t start_token_;
  int64_t end_token_;
  std::vector<Beam> beams_;
  std::vector<Hypothesis> best_;
};

}  // namespace wick::models
