// Inflection examples as ids, and the functions that gather them into batches.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wick/data/batch.h"
#include "wick/data/corpus.h"
#include "wick/data/vocabulary.h"

namespace wick::data {

/// One example as ids.
struct SequencePair {
  std::vector<int64_t> source;  ///< BOS, tags, lemma, EOS.
  std::vector<int64_t> target;  ///< BOS, form, EOS.

  /// to_bytes() and from_bytes() are how a CompactList stores it.
  std::string to_bytes() const;
  static SequencePair from_bytes(std::string_view bytes);
};

/// A corpus encoded for a model. It is cheap to copy.
class MorphologicalDataset {
 public:
  static constexpr int64_t kDefaultMaxLength = 128;  ///< The limit on the ids in a sequence, unless another is given.

  /// A sequence of more than `max_length` ids, BOS and EOS included, is an error that names its line. None is cut.
  MorphologicalDataset(const Corpus& corpus, const Vocabulary& source, const Vocabulary& target,
                       int64_t max_length = kDefaultMaxLength);
  /// The same from a pair of token files.
  MorphologicalDataset(const std::string& source_path, const std::string& target_path, const Vocabulary& source,
                       const Vocabulary& target, int64_t max_length = kDefaultMaxLength);

  /// The number of examples.
  int64_t size() const;
  /// Example `index` of the corpus.
  SequencePair get(int64_t index) const;
  /// The corpus's notes, and one on the tokens that became UNK if any did.
  const std::vector<std::string>& notes() const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

/// Lays the sequences end to end.
PackedBatch collate_packed(const std::vector<SequencePair>& pairs);
/// Pads each side to its longest sequence.
PaddedBatch collate_padded(const std::vector<SequencePair>& pairs);
/// Pads both sides to `length`. A longer sequence is an error.
PaddedBatch collate_padded_to(const std::vector<SequencePair>& pairs, int64_t length);

}  // namespace wick::data
