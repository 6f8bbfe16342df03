// Resizes a bitmap with the arithmetic of Pillow, on whose pixels pretrained models were trained.
#pragma once

#include <cstdint>

#include "data/image/bitmap.h"
#include "wick/data/image_transform.h"

namespace wick::data {

// The `window` of `image` resized to `height` x `width`. Nothing outside the window is computed, so that size may be
// huge. If it is the image's own, the result shares its pixels.
Bitmap resample(const Bitmap& image, int64_t height, int64_t width, const Box& window, Interpolation interpolation);

}  // namespace wick::data
