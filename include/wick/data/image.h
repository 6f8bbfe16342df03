// Decodes JPEG, PNG and WebP. docs/data.md gives the rules and the limits.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wick/tensor.h"

namespace wick::data {

/// The most pixels that an image may have. A larger one is refused before any memory is taken for it.
inline constexpr int64_t kMaxPixels = int64_t{1} << 27;

/// Reads a JPEG, PNG or WebP, whatever its name, as uint8 [channels, height, width]: 1 channel if it is grey, or
/// else 3. It is turned upright as its EXIF orientation says. What is transparent is laid over white, or over black if
/// the rest is light. A damaged or oversized image, one that 8 bits would leave blank, and any other format are errors.
Tensor read_image(const std::string& path, int64_t max_pixels = kMaxPixels);
/// The same from the bytes of a file. `name` is for messages.
Tensor decode_image(std::string_view bytes, const std::string& name = "image", int64_t max_pixels = kMaxPixels);
/// read_image(), shrunk until its shorter side is at most `short_side`. A JPEG is decoded at down to an eighth of its
/// size, but at no less than twice the result's, so that a photograph never takes the memory of all its pixels.
Tensor read_thumbnail(const std::string& path, int64_t short_side);

}  // namespace wick::data
