// Pixels as the decoders and the resampler hold them: rows from the top, with the channels of a pixel side by side.
#pragma once

#include <cstdint>
#include <memory>

#include "wick/tensor.h"

namespace wick::data {

// A rectangle of pixels.
struct Box {
  int64_t top = 0;
  int64_t left = 0;
  int64_t height = 0;
  int64_t width = 0;
};

// A handle: copies and crops share the pixels. They are not tensors, because the tensor allocator would keep each
// photograph's memory cached long after it has been shrunk.
struct Bitmap {
  std::shared_ptr<uint8_t[]> data;
  int64_t height = 0;
  int64_t width = 0;
  int64_t channels = 0;
  int64_t pitch = 0;  // bytes from one row to the next

  // The pixels are not set.
  static Bitmap make(int64_t height, int64_t width, int64_t channels);
  // From uint8 [1 or 3, height, width]. `where` starts the error for anything else.
  static Bitmap from_tensor(const Tensor& image, const char* where);

  uint8_t* row(int64_t y) const { return data.get() + y * pitch; }
  Bitmap crop(const Box& box) const;
  Bitmap clone() const;
  // uint8 [channels, height, width], which shares the pixels unless they are a crop.
  Tensor tensor() const;
};

}  // namespace wick::data
