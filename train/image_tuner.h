// Which weights of an image classifier learn, and how it runs and is saved meanwhile.
#pragma once

#include <optional>
#include <string>

#include "train/image_defaults.h"
#include "wick/models/image_classifier.h"
#include "wick/nn/lora.h"
#include "wick/train/images.h"

namespace wick::train {

inline constexpr const char* kFrozenToFit =
    "to fit in the memory limit, the backbone is frozen and only the head learns, as with --tune head";

// The float32 features of images, with no dropout, no batch statistics, and nothing saved for a backward pass.
Tensor frozen_features(models::ImageNetwork& network, const Tensor& images);

class ImageTuner {
 public:
  // Decides from the options, the run being resumed and the memory limit, and adds its choice to `settings`. `base` is
  // the pretrained model with its new head, or null.
  ImageTuner(const ImageOptions& options, models::ImageClassifier* base, const FitOptions& fit, const Settings& resumed,
             Settings& settings);

  Tuning tuning() const { return tuning_; }
  // Whether it trains all of a base under a memory limit, and nobody has asked for that.
  bool is_default() const { return is_default_; }
  // Such as "a new head for resnet18".
  std::string description() const;
  // Of one image, for the base's head.
  int64_t feature_bytes() const;

  // Freezes what is not to learn, and gives what the loop trains. That holds no frozen layer, so such layers stay in
  // eval mode, out of the checkpoint, and no reason to keep a batch whole.
  nn::Module& begin(models::ImageClassifier& model);
  Tensor logits(const Tensor& images);
  // A whole model, into which any adapter is merged.
  void save(const std::string& folder);

 private:
  void choose_adapter(const ImageOptions& options, const Settings& resumed, Settings& settings);

  models::ImageClassifier* model_;
  Tuning tuning_ = Tuning::kFromScratch;
  bool is_default_ = false;
  nn::LoraConfig lora_;
  std::optional<nn::Adapters> adapters_;
  models::detail::Group trained_;
};

}  // namespace wick::train
