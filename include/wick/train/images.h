// Trains an ImageClassifier, from scratch or from pretrained weights. docs/images.md gives the defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wick/data/image_dataset.h"
#include "wick/models/hub.h"
#include "wick/models/image_network.h"
#include "wick/train/fit.h"

namespace wick::train {

/// The options of fit_images(). An empty one comes from the run being resumed, or else is as noted.
struct ImageOptions {
  /// A folder or a Hugging Face id, whose network gets a new head. With none, a SmallCnn learns from scratch.
  std::optional<std::string> model{};
  std::optional<int64_t> image_size{};   ///< The side of the network's input. By default the images decide.
  std::optional<std::string> augment{};  ///< "none", "crop" or "crop-flip": see docs/images.md for the default.
  /// The share of each class that stands in for a missing dev set: 0.1, but none of a class with few images.
  std::optional<double> holdout{};

  /// The most memory for decoded images or their features, up to a quarter of what is left of the CPU's memory limit,
  /// and of the memory of the machine or container. It changes only the speed, and the rounding of features.
  int64_t cache_bytes = int64_t{1} << 30;
  hub::Options hub{};  ///< For downloading `model`.

  /// What learns beside the new head of `model`: "all" its layers, none with "head", or with "lora" an adapter that is
  /// merged into what is saved. By default all, but the head alone if that does not fit in the memory limit.
  std::optional<std::string> tune{};
  std::optional<int64_t> rank{};  ///< The adapter's: 8. It implies "lora", as does the next.
  /// The modules that it adapts, with commas between them, or "all-linear". By default the architecture says.
  std::optional<std::string> targets{};
  /// Those that `model` may have, which can be your own.
  models::Architectures architectures = models::image_architectures();
};

/// Runs fit() with the accuracy on `dev` as the score. Without `dev`, a part of `train` is held out, the same one for
/// every seed. All images are decoded before the first step, so that damaged ones are found then.
/// models::ImageClassifier::load() reads the resulting folder.
Progress fit_images(const data::ImageDataset& train, const std::optional<data::ImageDataset>& dev,
                    const FitOptions& options, const ImageOptions& images = {});

}  // namespace wick::train
