// What a run on images does unless it is told otherwise. `base` is the pretrained model's config, or null.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "train/image_store.h"
#include "wick/models/image_classifier.h"
#include "wick/train/task.h"

namespace wick::train {

// The recipe and the fewest steps, for so many training images.
Plan default_image_plan(const models::ImageClassifierConfig* base, int64_t examples);

// A short side that leaves enough pixels for any crop of any input that choose_transform() may give.
int64_t side_to_keep(const models::ImageClassifierConfig* base, std::optional<int64_t> image_size);
data::ImageTransform choose_transform(const models::ImageClassifierConfig* base, std::optional<int64_t> image_size,
                                      const ImageStore& images);

std::string default_augment(int64_t examples);
// What "none", "crop" or "crop-flip" means for an input.
data::Augmentation augmentation_named(const std::string& name, const data::ImageTransform& transform);

}  // namespace wick::train
