// Turns decoded images into a model's input, as timm and torchvision do with Pillow.
#pragma once

#include <cstdint>
#include <vector>

#include "wick/tensor.h"

namespace wick::data {

/// Pillow's filters of these names. Both antialias when they shrink.
enum class Interpolation : uint8_t { kBilinear, kBicubic };

/// How an image gets the shape of the input: timm's `crop_mode`.
enum class CropMode : uint8_t {
  kCenter,  ///< Keeps the aspect ratio, and crops what sticks out.
  kSquash,  ///< Stretches each side on its own.
};

/// What a model expects. An image is resized to the size over `crop_pct`, cropped around its centre, scaled to the
/// range from 0 to 1, and normalized.
struct ImageTransform {
  int64_t channels = 3;                    ///< 1 or 3. Grey is repeated, or colour made grey, as needed.
  int64_t height = 224;                    ///< Of the result, in pixels.
  int64_t width = 224;                     ///< Likewise.
  double crop_pct = 1;                     ///< Above 0 and at most 1.
  CropMode crop_mode = CropMode::kCenter;  ///< Whether resizing keeps the aspect ratio.
  Interpolation interpolation = Interpolation::kBilinear;  ///< The filter that resizes.
  std::vector<double> mean{0};                             ///< One for all channels, or one for each.
  std::vector<double> std{1};                              ///< Likewise.

  /// Throws an error that names the field, unless all make sense.
  void check() const;
  friend bool operator==(const ImageTransform&, const ImageTransform&) = default;
};

/// Random changes for training, in the order of the fields. The default changes nothing.
struct Augmentation {
  /// Below 1, torchvision's RandomResizedCrop takes the place of the centre crop: a part with at least this share of
  /// the area, and an aspect ratio from 3/4 to 4/3, is resized to the input's size.
  double min_scale = 1;
  int64_t padding = 0;  ///< RandomCrop's: shifts by up to so many pixels each way, and fills with black.
  bool flip = false;    ///< Whether to mirror half of the images.
};

/// Resizes uint8 [1 or 3, height, width] to the very pixels that Pillow gives.
Tensor resize_image(const Tensor& image, int64_t height, int64_t width,
                    Interpolation interpolation = Interpolation::kBilinear);

/// Turns uint8 [1 or 3, height, width] into float32 [channels, height, width] of the transform. `key` alone decides the
/// random changes.
Tensor preprocess(const Tensor& image, const ImageTransform& transform, const Augmentation& augmentation = {},
                  uint64_t key = 0);

}  // namespace wick::data
