// Makes bitmaps, and carries them to and from tensors.
#include "data/image/bitmap.h"

#include <cstring>

#include "runtime/allocator.h"
#include "runtime/fail.h"
#include "wick/factories.h"

namespace wick::data {

Bitmap Bitmap::make(int64_t height, int64_t width, int64_t channels) {
  try {
    auto* pixels = static_cast<uint8_t*>(cpu_allocator().allocate(height * width * channels));
    return {
        {pixels, [](uint8_t* memory) { cpu_allocator().release(memory); }}, height, width, channels, width * channels};
  } catch (const Shortage& error) {
    throw Shortage(concat("an image of ", width, " x ", height, " pixels: ", error.what()), error.needed);
  }
}

Bitmap Bitmap::from_tensor(const Tensor& image, const char* where) {
  if (image.dtype() != kUInt8 || image.dim() != 3 || (image.size(0) != 1 && image.size(0) != 3) || image.numel() == 0) {
    fail(where, "an image is uint8 [1 or 3, height, width] with at least one pixel, not ", image.dtype(), ' ',
         image.sizes());
  }
  const auto pixels = std::make_shared<Tensor>(image.cpu().permute({1, 2, 0}).contiguous());
  const int64_t channels = image.size(0);
  return {{pixels, pixels->data_ptr<uint8_t>()}, image.size(1), image.size(2), channels, image.size(2) * channels};
}

Bitmap Bitmap::crop(const Box& box) const {
  return {{data, row(box.top) + box.left * channels}, box.height, box.width, channels, pitch};
}

Bitmap Bitmap::clone() const {
  Bitmap copy = make(height, width, channels);
  for (int64_t y = 0; y < height; ++y) std::memcpy(copy.row(y), row(y), copy.pitch);
  return copy;
}

Tensor Bitmap::tensor() const {
  const auto dense = pitch == width * channels ? data : clone().data;
  return from_blob(
             dense.get(), {height, width, channels}, [dense](void*) {}, kUInt8)
      .permute({2, 0, 1});
}

}  // namespace wick::data
