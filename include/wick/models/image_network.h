// What an architecture supplies in order to classify images. ImageClassifier does the rest.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "wick/models/architecture.h"

namespace wick::models {

/// A backbone and a linear head. A family's constructor fills in the fields.
class ImageNetwork : public nn::Layer {
 public:
  /// For Architecture::of().
  static constexpr Task kTask = Task::kClassifyImages;

  /// Maps images [N, channels, height, width] to what the head reads: [N, features].
  virtual Tensor features(const Tensor& images) = 0;
  /// The logits [N, classes].
  Tensor forward(const Tensor& images) override { return head(features(images)); }

  nn::Slot<nn::Layer> head;               ///< A linear layer, which new classes replace.
  std::vector<std::string> lora_targets;  ///< The modules that LoRA adapts unless it is told others.
  bool takes_any_size = false;            ///< Whether the same weights serve images of any height and width.
  double learning_rate = 1e-3;            ///< The default for going on to train all its layers.
};

/// What goes into a network and what comes out, whichever layout its config has.
struct ImageShape {
  /// From "num_classes" and "input_size", which an ImageClassifier puts into every config that it hands to a row.
  static ImageShape of(const Config& config);

  int64_t num_classes = 0;  ///< The number of logits.
  int64_t channels = 0;     ///< Of the images.
  int64_t height = 0;       ///< In pixels, after preprocessing.
  int64_t width = 0;        ///< Likewise.
};

/// Gives `block(input)`. When training is short of memory, its activations are checkpointed, so `block` must hold
/// nothing that ends before the backward pass.
Tensor run_block(const Tensor& input, const std::function<Tensor(const Tensor&)>& block);

/// Most of timm's options change the computation and leave the weights' shapes alone. This throws for a "global_pool"
/// or an entry of "model_args" that `plain` lacks: a JSON object that lists the values of each, or has null for any.
void check_timm_arguments(const Config& config, std::string_view plain);

/// wick's own image networks. kVit is for Transformers' files, and kTimmVit for timm's.
/// @{
extern const Architecture kSmallCnn;
extern const Architecture kResNet18;
extern const Architecture kResNet34;
extern const Architecture kResNet50;
extern const Architecture kResNet101;
extern const Architecture kResNet152;
extern const Architecture kVit;
extern const Architecture kTimmVit;
/// @}
/// All of those.
inline Architectures image_architectures() {
  return {kResNet18, kResNet34, kResNet50, kResNet101, kResNet152, kSmallCnn, kVit, kTimmVit};
}

}  // namespace wick::models
