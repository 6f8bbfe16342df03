// A small convolutional network that learns from scratch in minutes on a CPU. docs/images.md shows its layers.
#pragma once

#include <cstdint>

#include "wick/models/image_network.h"

namespace wick::models {

/// The images and classes of a SmallCnn. Larger images give it more stages.
struct SmallCnnOptions {
  int64_t num_classes = 10;  ///< The number of logits.
  int64_t in_channels = 1;   ///< Of the images.
  int64_t height = 28;       ///< In pixels.
  int64_t width = 28;        ///< Likewise.
  bool winograd = true;      ///< Whether its convolutions run under a WinogradGuard.
};

/// Maps images [N, in_channels, height, width] in any memory format to logits [N, num_classes].
class SmallCnn : public ImageNetwork {
 public:
  /// An untrained network, for images of this one size.
  explicit SmallCnn(const SmallCnnOptions& options = {}) : SmallCnn(Scope(), options) {}
  /// The same at a scope, which may have its weights.
  SmallCnn(const Scope& at, const SmallCnnOptions& options);

  /// What the head `fc` reads: the last stage's result, flattened.
  Tensor features(const Tensor& images) override;

 private:
  Shape image_shape_;
  bool winograd_;
  nn::Slot<nn::Layer> features_;
};

}  // namespace wick::models
