// Lays a picture with transparency over a ground on which it can be seen.
#include <algorithm>
#include <cstring>

#include "data/image/decoders.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr int kLeastVisibleAlpha = 16;
// A picture is light if its colours average this much in their darkest channel,
constexpr int64_t kLightMean = 192;
// and if on white, under one part in so many of it is darker than this. Soft edges of white shapes go down to 191.
constexpr int64_t kDarkOneIn = 200;
constexpr int kDarkLevel = 176;

int blend(int color, int alpha, int ground) { return (color * alpha + ground * (255 - alpha) + 127) / 255; }

// Each sum weighs a pixel by its alpha.
struct Survey {
  int64_t weight = 0;
  int64_t lightness = 0;
  int64_t dark = 0;
  int most_alpha = 0;
  bool colors_vary = false;

  bool is_light() const { return lightness >= kLightMean * weight && dark * kDarkOneIn < weight; }
};

Survey survey(const Bitmap& image) {
  const int64_t colors = image.channels - 1;
  Survey found;
  const uint8_t* pixel = image.row(0);
  for (int64_t left = image.height * image.width; left > 0; --left, pixel += image.channels) {
    const int alpha = pixel[colors];
    const int darkest = *std::min_element(pixel, pixel + colors);
    found.weight += alpha;
    found.lightness += int64_t{alpha} * darkest;
    if (blend(darkest, alpha, 255) < kDarkLevel) found.dark += alpha;
    found.most_alpha = std::max(found.most_alpha, alpha);
    found.colors_vary = found.colors_vary || std::memcmp(pixel, image.row(0), colors) != 0;
  }
  return found;
}

}  // namespace

// The colour under a transparent pixel is arbitrary, and often the same as that of a drawing's lines. So alpha is
// dropped only if it would hide everything, as when a program wrote 0 or 1 for "opaque".
Bitmap remove_alpha(const Bitmap& image, const std::string& name) {
  const Survey found = survey(image);
  const bool is_hidden = found.most_alpha < kLeastVisibleAlpha;
  if (is_hidden && !found.colors_vary && found.most_alpha > 0) {
    fail(printable(name), "the image would be blank: its alpha only reaches ", found.most_alpha, " of 255");
  }
  const bool drops_alpha = is_hidden && found.colors_vary;
  const int ground = found.is_light() ? 0 : 255;
  const int64_t colors = image.channels - 1;
  Bitmap opaque = Bitmap::make(image.height, image.width, colors);
  const uint8_t* from = image.row(0);
  uint8_t* to = opaque.row(0);
  for (int64_t left = image.height * image.width; left > 0; --left, from += image.channels) {
    const int alpha = drops_alpha ? 255 : from[colors];
    for (int64_t c = 0; c < colors; ++c) *to++ = static_cast<uint8_t>(blend(from[c], alpha, ground));
  }
  return opaque;
}

}  // namespace wick::data
