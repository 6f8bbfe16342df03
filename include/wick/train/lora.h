// Fine-tunes a language model by training a LoRA adapter for it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "wick/data/documents.h"
#include "wick/models/architecture.h"
#include "wick/models/hub.h"
#include "wick/train/fit.h"

namespace wick::train {

/// The options of fit_lora(). An empty one comes from the run being resumed, or else is as noted.
struct LoraOptions {
  std::string model;                    ///< The base: a folder, a GGUF file or a Hugging Face id.
  std::optional<WeightType> weights{};  ///< How its matrices are held, as in LanguageModelOptions.
  std::optional<int64_t> rank{};        ///< 8.
  std::optional<double> alpha{};        ///< Twice the rank.
  std::optional<double> dropout{};      ///< Of the adapter's input: 0. The base has its own.
  std::optional<bool> rslora{};         ///< False.
  /// Modules, or "all-linear" alone. PEFT's by default: c_attn, or q_proj and v_proj.
  std::vector<std::string> targets{};
  std::optional<int64_t> window{};  ///< The tokens in each example that text is cut into: 128.
  /// True if the base is quantized. It saves memory, costs time, and does not change what is learned.
  std::optional<bool> checkpointing{};
  hub::Options hub{};  ///< For downloading `model`.
  /// Those that `model` may have, which can be your own.
  models::Architectures architectures = models::decoder_architectures();
  /// A file that gets the best adapter as GGUF too, for llama.cpp, once the run has finished. It is not remembered.
  std::string gguf{};
};

/// Runs fit() with the perplexity on `dev` as the score, and leaves PEFT's two files in the folder. With no `dev`, the
/// end of `train` is held out if it has a thousand examples, and else the score is on the training data.
Progress fit_lora(const data::Documents& train, const std::optional<data::Documents>& dev, const FitOptions& options,
                  const LoraOptions& lora);

}  // namespace wick::train
