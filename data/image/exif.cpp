// Finds the orientation in EXIF data, and turns an image upright.
#include <algorithm>
#include <cstring>

#include "data/image/decoders.h"

namespace wick::data {
namespace {

constexpr uint64_t kOrientationTag = 0x0112;
constexpr uint64_t kLongType = 4;
constexpr uint64_t kEntryBytes = 12;

// EXIF is a TIFF file: a byte order, and the offset of a counted list of entries (tag, type, count, value).
uint64_t find_orientation(std::string_view exif) {
  const bool little_endian = exif.starts_with("II");
  if (!little_endian && !exif.starts_with("MM")) return 0;
  const auto number = [&](uint64_t offset, uint64_t bytes) {
    uint64_t value = 0;
    for (uint64_t i = 0; i < bytes && offset + bytes <= exif.size(); ++i) {
      value = value << 8 | static_cast<uint8_t>(exif[offset + (little_endian ? bytes - 1 - i : i)]);
    }
    return value;
  };
  const uint64_t list = number(4, 4);
  for (uint64_t i = 0, count = number(list, 2); i < count; ++i) {
    const uint64_t entry = list + 2 + i * kEntryBytes;
    if (number(entry, 2) == kOrientationTag) return number(entry + 8, number(entry + 2, 2) == kLongType ? 4 : 2);
  }
  return 0;
}

// Fills `to` from the pixels at first + y * down + x * right. It goes in strips, so that a walk down the columns of
// the source stays in the cache.
template <int kChannels>
void gather(const uint8_t* first, int64_t down, int64_t right, const Bitmap& to) {
  constexpr int64_t kStrip = 64;
  for (int64_t begin = 0; begin < to.width; begin += kStrip) {
    const int64_t end = std::min(begin + kStrip, to.width);
    for (int64_t y = 0; y < to.height; ++y) {
      uint8_t* row = to.row(y);
      for (int64_t x = begin; x < end; ++x) std::memcpy(row + x * kChannels, first + y * down + x * right, kChannels);
    }
  }
}

}  // namespace

Bitmap apply_exif(const Bitmap& image, std::string_view exif) {
  const uint64_t orientation = find_orientation(exif);
  if (orientation < 2 || orientation > 8) return image;
  // Which corner of the stored image is the top left one, and whether its rows are columns.
  const bool from_right = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
  const bool from_bottom = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
  const bool transposed = orientation >= 5;

  const uint8_t* first = image.row(from_bottom ? image.height - 1 : 0);
  if (from_right) first += (image.width - 1) * image.channels;
  int64_t down = from_bottom ? -image.pitch : image.pitch;
  int64_t right = from_right ? -image.channels : image.channels;
  if (transposed) std::swap(down, right);
  Bitmap upright =
      Bitmap::make(transposed ? image.width : image.height, transposed ? image.height : image.width, image.channels);
  (image.channels == 1 ? gather<1> : gather<3>)(first, down, right, upright);
  return upright;
}

}  // namespace wick::data
