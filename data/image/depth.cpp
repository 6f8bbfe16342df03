// Narrows 16-bit samples to 8 bits, and notices when that leaves next to nothing of a picture.
#include <algorithm>
#include <array>
#include <numeric>

#include "data/image/decoders.h"
#include "runtime/fail.h"

namespace wick::data {
namespace {

constexpr int kNarrowSpan = 4096;  // 12 bits, which become 16 levels

}  // namespace

// Stretching each picture to its own range would make the dark ones of a data set as bright as the others.
Picture narrow_to_8_bits(const Bitmap& deep) {
  const int64_t channels = deep.channels / 2;
  const int64_t colors = channels - (channels + 1) % 2;
  Picture picture{Bitmap::make(deep.height, deep.width, channels)};
  int least = 0xFFFF;
  int most = 0;
  std::array<int64_t, 256> counts{};  // of the visible samples, by their high byte
  bool loses_detail = false;          // false of 8-bit values that were shifted or scaled up
  const uint8_t* from = deep.row(0);
  uint8_t* to = picture.pixels.row(0);
  for (int64_t left = deep.height * deep.width; left > 0; --left, from += deep.channels, to += channels) {
    // Alpha that is not 0 stays so.
    if (colors < channels) to[colors] = std::max<uint8_t>(from[2 * colors], from[2 * colors + 1] != 0 ? 1 : 0);
    const bool is_visible = colors == channels || to[colors] != 0;
    for (int64_t c = 0; c < colors; ++c) {
      const uint8_t high = to[c] = from[2 * c];
      const uint8_t low = from[2 * c + 1];
      if (!is_visible) continue;
      least = std::min(least, high << 8 | low);
      most = std::max(most, high << 8 | low);
      ++counts[high];
      loses_detail |= low != 0 && low != high;
    }
  }
  // A hot pixel or two do not show that a sensor's range is used.
  const int64_t pixels = deep.height * deep.width;
  const auto* first_bright = counts.begin() + std::min(256, (least + kNarrowSpan) / 256);
  const int64_t bright = std::accumulate(first_bright, counts.cend(), int64_t{0});
  const bool has_hot_pixels = pixels >= 256 && bright > 0 && bright <= colors * (1 + pixels / 10'000);
  picture.fills_16_bits = most - least >= kNarrowSpan && !has_hot_pixels;
  if (!picture.fills_16_bits && loses_detail && (least < most || most < kNarrowSpan)) {
    picture.doubt = concat("the PNG has 16 bits, but its values only go from ", least, " to ",
                           has_hot_pixels ? concat("under ", least + kNarrowSpan) : concat(most),
                           " of 65535, so it would be almost blank; scale all the images alike to 8 or to 16 bits");
  }
  return picture;
}

}  // namespace wick::data
