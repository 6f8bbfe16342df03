// A separable filter in fixed point: one pass along each axis, with the pixels rounded to 8 bits after each.
#include "data/image/resample.h"

#include <algorithm>
#include <cmath>
#include <vector>

namespace wick::data {
namespace {

// Of 32 bits, 8 are the pixel's, and 2 the sign and the overshoot of the bicubic filter.
constexpr int kFractionBits = 22;
constexpr int32_t kHalf = 1 << (kFractionBits - 1);

uint8_t to_pixel(int32_t sum) { return static_cast<uint8_t>(std::clamp(sum >> kFractionBits, 0, 255)); }

// A triangle, or Keys' cubic with a = -1/2.
double filter(double distance, Interpolation interpolation) {
  const double x = std::abs(distance);
  if (interpolation == Interpolation::kBilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

// Which pixels along one axis make up each new one, and with what weights.
struct Axis {
  struct Taps {
    int64_t first;  // counted from `begin`
    int64_t count;
    size_t weights;  // where they start
  };

  // For `count` pixels from `first` on, out of the `to` that the `from` old ones become.
  Axis(int64_t from, int64_t to, int64_t first, int64_t count, Interpolation interpolation)
      : begin(first), end(first + count) {
    if (from == to) return;
    const double scale = static_cast<double>(from) / static_cast<double>(to);
    const double stretch = std::max(scale, 1.0);  // widening the filter is what antialiases
    const double radius = (interpolation == Interpolation::kBilinear ? 1 : 2) * stretch;
    std::vector<double> exact;
    for (int64_t i = first; i < first + count; ++i) {
      const double center = (static_cast<double>(i) + 0.5) * scale;
      const int64_t start = std::max<int64_t>(std::llround(center - radius), 0);
      end = std::min<int64_t>(std::llround(center + radius), from);
      if (i == first) begin = start;
      exact.clear();
      for (int64_t x = start; x < end; ++x) {
        exact.push_back(filter((static_cast<double>(x) - center + 0.5) * (1 / stretch), interpolation));
      }
      add(start - begin, exact);
    }
  }

  void add(int64_t first, const std::vector<double>& exact) {
    taps.push_back({first, std::ssize(exact), weights.size()});
    double total = 0;
    for (const double weight : exact) total += weight;
    for (const double weight : exact) {
      weights.push_back(static_cast<int32_t>(weight / total * (1 << kFractionBits) + (weight < 0 ? -0.5 : 0.5)));
    }
  }

  int64_t begin;  // the old pixels that are needed
  int64_t end;
  std::vector<Taps> taps;  // none if the size stays
  std::vector<int32_t> weights;
};

template <int kChannels>
void filter_row(const uint8_t* __restrict from, uint8_t* __restrict to, const Axis& axis) {
  for (const Axis::Taps& taps : axis.taps) {
    const uint8_t* pixels = from + taps.first * kChannels;
    const int32_t* weights = axis.weights.data() + taps.weights;
    int32_t sums[kChannels] = {};
    for (int64_t i = 0; i < taps.count; ++i) {
      for (int c = 0; c < kChannels; ++c) sums[c] += pixels[i * kChannels + c] * weights[i];
    }
    for (const int32_t sum : sums) *to++ = to_pixel(sum + kHalf);
  }
}

Bitmap change_width(const Bitmap& image, const Axis& axis) {
  if (axis.taps.empty()) return image;
  Bitmap result = Bitmap::make(image.height, std::ssize(axis.taps), image.channels);
  for (int64_t y = 0; y < image.height; ++y) {
    (image.channels == 1 ? filter_row<1> : filter_row<3>)(image.row(y), result.row(y), axis);
  }
  return result;
}

Bitmap change_height(const Bitmap& image, const Axis& axis) {
  if (axis.taps.empty()) return image;
  Bitmap result = Bitmap::make(std::ssize(axis.taps), image.width, image.channels);
  std::vector<int32_t> sums(result.pitch);
  for (int64_t y = 0; y < result.height; ++y) {
    const Axis::Taps& taps = axis.taps[y];
    std::fill(sums.begin(), sums.end(), kHalf);
    for (int64_t i = 0; i < taps.count; ++i) {
      const int32_t weight = axis.weights[taps.weights + i];
      const uint8_t* pixel = image.row(taps.first + i);
      for (int32_t& sum : sums) sum += *pixel++ * weight;
    }
    std::transform(sums.begin(), sums.end(), result.row(y), to_pixel);
  }
  return result;
}

}  // namespace

Bitmap resample(const Bitmap& image, int64_t height, int64_t width, const Box& window, Interpolation interpolation) {
  const Axis down(image.height, height, window.top, window.height, interpolation);
  const Axis across(image.width, width, window.left, window.width, interpolation);
  const Bitmap needed = image.crop({down.begin, across.begin, down.end - down.begin, across.end - across.begin});
  // Pillow 13's order. Widening a tall strip before shortening it would take far more memory than the strip has.
  const bool height_first = image.height - height > std::max<int64_t>(2 * (image.width - width), 0);
  return height_first ? change_width(change_height(needed, down), across)
                      : change_height(change_width(needed, across), down);
}

}  // namespace wick::data
