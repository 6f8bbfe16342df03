// Trains an ImageClassifier, from scratch or from pretrained weights. docs/images.md gives the defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "wick/data/image_dataset.h"
#include "wick/models/hub.h"
#include "wick/train/fit.h"

namespace wick::train {

/// The options of fit_images(). An empty one comes from the run being resumed, or else is as noted.
struct ImageOptions {
  /// A folder or a Hugging Face id, whose network gets a new head. With none, a SmallCnn learns from scratch.
  std::optional<std::string> model{};
  std::optional<int64_t> image_size{};   ///< The side of the network's input. By default the images decide.
  std::optional<std::string> augment{};  ///< "none", "crop" or "crop-flip": "crop" for fewer than 10,000 images.
  /// The share of each class that stands in for a missing dev set: 0.1, but none of a class with few images.
  std::optional<double> holdout{};

  /// The most memory for decoded images, up to a quarter of the CPU's memory limit and of the memory of the machine or
  /// container. It changes only the speed.
  int64_t cache_bytes = int64_t{1} << 30;
  hub::Options hub{};  ///< For downloading `model`.
};

/// Runs fit() with the accuracy on `dev` as the score. Without `dev`, a part of `train` is held out, the same one for
/// every seed. All images are decoded before the first step, so that damaged ones are found then.
/// models::ImageClassifier::load() reads the resulting folder.
Progress fit_images(const data::ImageDataset& train, const std::optional<data::ImageDataset>& dev,
                    const FitOptions& options, const ImageOptions& images = {});

}  // namespace wick::train
