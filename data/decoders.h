// The decoder of each image format, and what they share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/bitmap.h"
#include "wick/data/image.h"

namespace wick::data {

// The resampler's table of weights grows with the side, however thin the image is.
inline constexpr int64_t kLongestSide = 1'000'000;
// How much of a file image_format() looks at.
inline constexpr size_t kSignatureBytes = 16;

// "JPEG", "PNG", the name of an image format that wick cannot decode, or nothing.
std::string_view image_format(std::string_view bytes);
inline bool is_decodable(std::string_view format) { return format == "JPEG" || format == "PNG"; }

// Throws if an image of this size is empty or over the limits.
void check_image_size(int64_t height, int64_t width, const std::string& name, int64_t max_pixels);

// Turns an image upright as its EXIF data, from the TIFF header on, says. Viewers ignore broken EXIF, and so does this.
Bitmap apply_exif(const Bitmap& image, std::string_view exif);

// Each gives 1 or 3 channels, upright.
Bitmap decode_jpeg(std::string_view bytes, const std::string& name, int64_t max_pixels);
Bitmap decode_png(std::string_view bytes, const std::string& name, int64_t max_pixels);
Bitmap read_bitmap(const std::string& path, int64_t max_pixels = kMaxPixels);

}  // namespace wick::data
