// What an architecture supplies in order to transcribe speech. Transcriber does the rest.
#pragma once

#include <cstdint>
#include <vector>

#include "wick/models/architecture.h"
#include "wick/models/blocks.h"

namespace wick::models {

/// An encoder of log-mel features, and a decoder of tokens that attends to it. A family's constructor fills in the
/// fields.
class SpeechNetwork : public nn::Module {
 public:
  /// For Architecture::of().
  static constexpr Task kTask = Task::kTranscribe;

  /// From a window's features [frames, bands] to all that decode() needs of them, such as each layer's keys and values.
  virtual std::vector<Tensor> encode(const Tensor& features) = 0;
  /// The logits [1, vocab_size] of the token after these. The pass has one sequence, with a KV cache for each layer.
  virtual Tensor decode(const Tensor& tokens, Pass pass, const std::vector<Tensor>& encoded) = 0;

  int64_t bands = 0;       ///< Of the features.
  int64_t frames = 0;      ///< In a window.
  int64_t stride = 0;      ///< The frames from one timestamp token to the next.
  int64_t vocab_size = 0;  ///< The logits of a token.
  int64_t context = 0;     ///< The most tokens for a window, with its prompt.
  int64_t depth = 0;       ///< The decoder's layers.
};

/// Whisper, of any size.
extern const Architecture kWhisper;
/// All of wick's own rows for speech.
Architectures speech_architectures();

}  // namespace wick::models
