// The residual networks of He, Zhang, Ren and Sun (2016), with torchvision's parameter names and initialization.
#pragma once

#include <array>
#include <cstdint>

#include "wick/models/image_network.h"
#include "wick/nn/folded_conv.h"

namespace wick::models {

/// The shape of a ResNet.
struct ResNetOptions {
  int64_t depth = 18;          ///< 18 or 34 with basic blocks, or 50, 101 or 152 with bottlenecks.
  int64_t num_classes = 1000;  ///< The number of logits.
  int64_t in_channels = 3;     ///< Of the images.
  bool winograd = true;        ///< Whether its convolutions run under a WinogradGuard.
};

/// Maps images [N, in_channels, H, W] of any size and memory format to logits [N, num_classes].
class ResNet : public ImageNetwork {
 public:
  /// An untrained network. Throws if the depth is none of the five.
  explicit ResNet(const ResNetOptions& options = {}) : ResNet(Scope(), options) {}
  /// The same at a scope, which may have its weights.
  ResNet(const Scope& at, const ResNetOptions& options);

  /// What the head `fc` reads: [N, 512], or [N, 2048] with bottlenecks.
  Tensor features(const Tensor& images) override;

 private:
  bool winograd_;
  nn::FoldedConv stem_;
  nn::Slot<nn::Layer> conv1_;
  nn::Slot<nn::Layer> bn1_;
  nn::Slot<nn::Layer> maxpool_;
  std::array<nn::Slot<nn::Layer>, 4> stages_;
  nn::Slot<nn::Layer> avgpool_;
};

/// ResNet-18. With 1000 classes it has 11,689,512 parameters.
inline ResNet resnet18(int64_t num_classes = 1000) { return ResNet({.depth = 18, .num_classes = num_classes}); }

}  // namespace wick::models
