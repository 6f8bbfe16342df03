// Writes a language model as a GGUF file in fewer bits, and measures what that costs. docs/quantization.md has more.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "wick/models/language_model.h"

namespace wick::models {

/// Is told the share of the work that is done, several times a second. It may throw, which stops the work.
using OnProgress = std::function<void(double done)>;

/// The options of quantize().
struct QuantizeOptions {
  /// One of gguf_file_types(), in either case. Each matrix gets the type that it has in llama.cpp's files of that name.
  std::string weights = "q8_0";
  /// Text like that which the model will see. With it, weights are rounded so that each layer's output changes least.
  data::TokenSequences calibration{};
  int64_t calibration_tokens = 8192;  ///< Of more tokens than this, sequences are taken at even distances.
  OnProgress on_progress{};           ///< If it throws, no file is written.
  std::function<void(const std::string&)> on_note{};  ///< Told what the user should know.
};

/// What quantize() has written.
struct QuantizedFile {
  int64_t bytes = 0;                          ///< Of the whole file.
  double bits_per_weight = 0;                 ///< In its matrices, with their scales.
  std::map<std::string, int64_t> matrices{};  ///< How many have each type.
  int64_t calibration_tokens = 0;             ///< How many were used.
};

/// The names of the kinds of file, such as "f16", "q4_0" and "q4_k_m".
std::vector<std::string> gguf_file_types();

/// Writes the file atomically, one matrix at a time. Adapters must be merged. The model is left as it was, but while it
/// is calibrated no other thread may use it.
QuantizedFile quantize(const LanguageModel& model, const std::string& path, const QuantizeOptions& options = {});

/// How far one model's predictions are from another's.
struct Divergence {
  double kl = 0;         ///< The mean over the predicted tokens of KL(source || other), in nats.
  double agreement = 0;  ///< The share of them at which both find the same token likeliest.
  Perplexity source;     ///< Of the first model, on the text's own tokens.
  Perplexity other;      ///< Of the second.
};

/// Runs two models of one vocabulary on the same text. The logits exist only a few rows at a time.
Divergence divergence(const LanguageModel& source, const LanguageModel& other, const data::TokenSequences& sequences,
                      const OnProgress& on_progress = {});

}  // namespace wick::models
