// What a run on images does unless it is told otherwise. `base` is the pretrained model's transform, or null.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "train/image_store.h"
#include "wick/train/task.h"

namespace wick::train {

// What a run changes: a new network, or of a pretrained one all layers, the head, or that and an adapter.
enum class Tuning : uint8_t { kFromScratch, kAll, kHead, kLora };

// The recipe and the fewest steps, for so many training images.
Plan default_image_plan(Tuning tuning, int64_t examples);

// A short side that leaves enough pixels for any crop of any input that choose_transform() may give.
int64_t side_to_keep(const data::ImageTransform* base, std::optional<int64_t> image_size);
// For a new network, or a pretrained one that takes images of any size.
data::ImageTransform choose_transform(const data::ImageTransform* base, std::optional<int64_t> image_size,
                                      const ImageStore& images);

std::string default_augment(Tuning tuning, int64_t examples);
// What "none", "crop" or "crop-flip" means for an input.
data::Augmentation augmentation_named(const std::string& name, const data::ImageTransform& transform);

}  // namespace wick::train
