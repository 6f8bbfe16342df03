// Fine-tunes a text encoder to sort texts into classes.
#pragma once

#include <optional>
#include <string>

#include "wick/data/labelled_texts.h"
#include "wick/models/architecture.h"
#include "wick/models/hub.h"
#include "wick/train/fit.h"

namespace wick::train {

/// The options of fit_text(). An empty one comes from the run being resumed, or else is as noted.
struct TextOptions {
  std::string model;  ///< The encoder to start from: a folder or a Hugging Face id. It gets a new head.
  /// With no dev set, the share of each class that makes one. By default a tenth of each class that has 20 examples.
  std::optional<double> holdout{};
  /// The tokens that each text is cut to, now and when the result is used. By default the model's own max_length.
  std::optional<int64_t> max_length{};
  /// Whether to train an adapter and the head, rather than all weights. By default only if one of the next four asks
  /// for it.
  std::optional<bool> lora{};
  std::optional<int64_t> rank{};         ///< 8.
  std::optional<double> alpha{};         ///< Twice the rank.
  std::optional<std::string> targets{};  ///< Modules with commas between them, or "all-linear". PEFT's by default.
  std::optional<WeightType> weights{};   ///< How the frozen matrices are held, as in WeightOptions.
  hub::Options hub{};                    ///< For downloading `model`.
  /// Those that `model` may have, which can be your own.
  models::Architectures architectures = models::encoder_architectures();
};

/// Runs fit() with the accuracy on `dev` as the score. It leaves a whole model in the folder, with any adapter merged,
/// which TextEncoder::load() and Transformers open.
Progress fit_text(const data::LabelledTexts& train, const std::optional<data::LabelledTexts>& dev,
                  const FitOptions& options, const TextOptions& text);

}  // namespace wick::train
