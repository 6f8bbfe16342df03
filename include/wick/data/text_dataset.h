// Documents as sequences of token ids, for a language model to learn from or be scored on.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "wick/data/documents.h"
#include "wick/data/tokenizer.h"

namespace wick::data {

class ChatTemplate;

/// Tokens of which each is predicted from those before it.
struct TokenSequence {
  std::vector<int64_t> tokens;  ///< The tokenizer's ids.
  int64_t given = 1;            ///< So many at the start, such as a prompt, are not predicted. At least 1.
  /// Nor are these later ones, such as a user's turns: each from its first index up to its second. They are in order.
  std::vector<std::pair<int64_t, int64_t>> also_given{};

  /// How many of them count in the loss.
  int64_t predicted() const;
  /// The indices of those. Spans of `also_given` that are out of order or of range are an error.
  std::vector<int64_t> predicted_indices() const;

  /// to_bytes() and from_bytes() are how a CompactList stores it.
  std::string to_bytes() const;
  static TokenSequence from_bytes(std::string_view bytes);
};

/// The sequences of a whole file.
using TokenSequences = CompactList<TokenSequence>;

/// The options of tokenize_documents().
struct SequenceOptions {
  int64_t window = 128;                         ///< Text is cut into sequences that predict at most so many tokens.
  int64_t context = 1024;                       ///< The most tokens that the model takes.
  std::optional<int64_t> eos{};                 ///< Ends each record of JSON Lines, so that the model learns to stop.
  const ChatTemplate* chat_template = nullptr;  ///< Conversations need one.
  std::vector<int64_t> stops{};                 ///< As in ChatTemplate::encode_example().
};

/// Each token of a text but its first is predicted once. A prompt with its completion, or a conversation, stays whole:
/// it is an error if it does not fit the context. So is data with nothing to predict.
TokenSequences tokenize_documents(const Documents& documents, const Tokenizer& tokenizer,
                                  const SequenceOptions& options = {});

}  // namespace wick::data
