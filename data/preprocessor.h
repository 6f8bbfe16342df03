// A transform and an augmentation, checked once and made ready for many images.
#pragma once

#include <cstdint>

#include "data/image/bitmap.h"
#include "wick/data/image_transform.h"

namespace wick::data {

class Preprocessor {
 public:
  // Both must outlive it.
  Preprocessor(const ImageTransform& transform, const Augmentation& augmentation);

  // Writes [height, width, channels] of the transform.
  void run(const Bitmap& image, uint64_t key, float* out) const;

 private:
  template <int kFrom, int kTo>
  void normalize(const Bitmap& image, int64_t shift_y, int64_t shift_x, bool flip, float* out) const;

  const ImageTransform& transform_;
  const Augmentation& augmentation_;
  float levels_[3][256] = {};  // the normalized value of each level of each channel
};

}  // namespace wick::data
