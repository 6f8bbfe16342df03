// The decoder of each image format, and what they share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "data/image/bitmap.h"
#include "wick/data/image.h"

namespace wick::data {

// The resampler's table of weights grows with the side, however thin the image is.
inline constexpr int64_t kLongestSide = 1'000'000;
// How much of a file image_format() looks at.
inline constexpr size_t kSignatureBytes = 16;

// What comes before the EXIF data in a JPEG, and in some WebP files.
inline constexpr std::string_view kExifPrefix{"Exif\0\0", 6};

// What a file decodes to.
struct Picture {
  Bitmap pixels;
  // Of one with 16 bits: whether its values span more than 12. If not, they may be dark, or be of fewer bits than the
  // file says, which one file cannot tell. Then `doubt` has the message for an error.
  bool fills_16_bits = false;
  std::string doubt{};
  int64_t reduction = 1;  // the file's sides over those of the pixels
};

// "JPEG", "PNG", "WebP", the name of an image format that wick cannot decode, or nothing.
std::string_view image_format(std::string_view bytes);
inline bool is_decodable(std::string_view format) { return format == "JPEG" || format == "PNG" || format == "WebP"; }

// Throws if an image of this size is empty or over the limits.
void check_image_size(int64_t height, int64_t width, const std::string& name, int64_t max_pixels);

// Turns an image upright as its EXIF data, from the TIFF header on, says. Viewers ignore broken EXIF, and so does this.
Bitmap apply_exif(const Bitmap& image, std::string_view exif);

// Both take rows with no gaps between them. The first takes 2 or 4 channels, of which the last is alpha. The second
// takes each big-endian sample as two channels.
Bitmap remove_alpha(const Bitmap& image, const std::string& name);
Picture narrow_to_8_bits(const Bitmap& deep);

// The image itself if its shorter side is no longer than this, and otherwise a copy of that size.
Bitmap shrink(const Bitmap& image, int64_t short_side);

// Each gives 1 or 3 channels, upright. With a `short_side` to shrink() to, a JPEG may come reduced.
Picture decode_jpeg(std::string_view bytes, const std::string& name, int64_t max_pixels, int64_t short_side);
Picture decode_png(std::string_view bytes, const std::string& name, int64_t max_pixels);
Picture decode_webp(std::string_view bytes, const std::string& name, int64_t max_pixels);
Picture read_picture(const std::string& path, int64_t max_pixels = kMaxPixels, int64_t short_side = 0);

}  // namespace wick::data
