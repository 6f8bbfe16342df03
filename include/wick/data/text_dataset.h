// Documents as sequences of token ids, for a language model to learn from or be scored on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wick/data/documents.h"
#include "wick/data/tokenizer.h"

namespace wick::data {

/// Tokens of which each is predicted from those before it.
struct TokenSequence {
  std::vector<int64_t> tokens;  ///< The tokenizer's ids.
  int64_t given = 1;            ///< So many at the start, such as a prompt, are not predicted. At least 1.

  /// How many of them count in the loss.
  int64_t predicted() const { return static_cast<int64_t>(tokens.size()) - given; }

  /// to_bytes() and from_bytes() are how a CompactList stores it.
  std::string to_bytes() const;
  static TokenSequence from_bytes(std::string_view bytes);
};

/// The sequences of a whole file.
using TokenSequences = CompactList<TokenSequence>;

/// The options of tokenize_documents().
struct SequenceOptions {
  int64_t window = 128;          ///< Text is cut into sequences that predict at most so many tokens.
  int64_t context = 1024;        ///< The most tokens that the model takes.
  std::optional<int64_t> eos{};  ///< Ends each record of JSON Lines, so that the model learns to stop.
};

/// Each token of a text but its first is predicted once. A prompt and its completion stay together: they are an error
/// if they do not fit the context. So is data with nothing to predict.
TokenSequences tokenize_documents(const Documents& documents, const Tokenizer& tokenizer,
                                  const SequenceOptions& options = {});

}  // namespace wick::data
