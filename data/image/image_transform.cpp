// Chooses the part of an image that a model sees, with timm's and torchvision's rounding, and normalizes it.
#include "wick/data/image_transform.h"

#include <algorithm>
#include <cmath>

#include "data/image/decoders.h"
#include "data/image/resample.h"
#include "data/preprocessor.h"
#include "runtime/fail.h"
#include "wick/factories.h"
#include "wick/random.h"

namespace wick::data {
namespace {

constexpr int64_t kLongestInputSide = 16384;
constexpr double kSmallestCrop = 0.001;
constexpr double kWidestCrop = 4.0 / 3;  // width over height, or height over width
constexpr int kCropAttempts = 10;

double real(int64_t value) { return static_cast<double>(value); }
// Halves go to the even neighbour, as in Python.
int64_t rounded(double value) { return std::llrint(value); }

double uniform(Generator& random, double low, double high) {
  return low + (high - low) * std::ldexp(static_cast<double>(random.next() >> 11), -53);
}
int64_t up_to(Generator& random, int64_t most) { return static_cast<int64_t>(random.next() % (most + 1)); }

// The weights of ITU-R 601 in 16 bits.
Bitmap to_grey(const Bitmap& image) {
  Bitmap grey = Bitmap::make(image.height, image.width, 1);
  for (int64_t y = 0; y < image.height; ++y) {
    const uint8_t* rgb = image.row(y);
    for (uint8_t *to = grey.row(y), *end = to + image.width; to != end; rgb += 3) {
      *to++ = static_cast<uint8_t>((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
    }
  }
  return grey;
}

Bitmap center_crop(const Bitmap& image, const ImageTransform& transform) {
  auto height = static_cast<int64_t>(real(transform.height) / transform.crop_pct);
  auto width = static_cast<int64_t>(real(transform.width) / transform.crop_pct);
  if (transform.crop_mode == CropMode::kCenter && height == width) {  // torchvision's Resize, which rounds down
    const int64_t shorter = std::min(image.height, image.width);
    height = height * image.height / shorter;
    width = width * image.width / shorter;
  } else if (transform.crop_mode == CropMode::kCenter) {  // timm's ResizeKeepRatio
    const double ratio = std::min(real(image.height) / real(height), real(image.width) / real(width));
    height = rounded(real(image.height) / ratio);
    width = rounded(real(image.width) / ratio);
  }
  const Box window{rounded(real(height - transform.height) / 2), rounded(real(width - transform.width) / 2),
                   transform.height, transform.width};
  return resample(image, height, width, window, transform.interpolation);
}

Box choose_part(const Bitmap& image, double min_scale, Generator& random) {
  for (int attempt = 0; attempt < kCropAttempts; ++attempt) {
    const double area = real(image.height * image.width) * uniform(random, min_scale, 1);
    const double aspect = std::pow(kWidestCrop, uniform(random, -1, 1));
    const int64_t height = rounded(std::sqrt(area / aspect));
    const int64_t width = rounded(std::sqrt(area * aspect));
    if (height < 1 || height > image.height || width < 1 || width > image.width) continue;
    return {up_to(random, image.height - height), up_to(random, image.width - width), height, width};
  }
  // The image is too long for such a part, so take the largest one at its centre.
  const int64_t height = std::min(image.height, rounded(real(image.width) * kWidestCrop));
  const int64_t width = std::min(image.width, rounded(real(image.height) * kWidestCrop));
  return {(image.height - height) / 2, (image.width - width) / 2, height, width};
}

Bitmap random_crop(const Bitmap& image, const ImageTransform& transform, double min_scale, Generator& random) {
  return resample(image.crop(choose_part(image, min_scale, random)), transform.height, transform.width,
                  {0, 0, transform.height, transform.width}, transform.interpolation);
}

void check_statistic(const char* name, const std::vector<double>& values, int64_t channels) {
  if (values.size() != 1 && std::ssize(values) != channels) {
    fail("ImageTransform", name, " has ", values.size(), " values, but there are ", channels, " channels");
  }
  for (const double value : values) {
    if (!(std::abs(value) < 1e30)) fail("ImageTransform", name, " cannot be ", value);
  }
}

}  // namespace

void ImageTransform::check() const {
  const char* where = "ImageTransform";
  if (channels != 1 && channels != 3) fail(where, "channels must be 1 or 3, not ", channels);
  if (std::min(height, width) < 1 || std::max(height, width) > kLongestInputSide) {
    fail(where, "height and width must be from 1 to ", kLongestInputSide, ", not ", height, " and ", width);
  }
  if (!(crop_pct >= kSmallestCrop && crop_pct <= 1)) {
    fail(where, "crop_pct must be from ", kSmallestCrop, " to 1, not ", crop_pct);
  }
  check_statistic("mean", mean, channels);
  check_statistic("std", std, channels);
  for (const double value : std) {
    if (value < 1e-30) fail(where, "std must be above 0, not ", value);
  }
}

Preprocessor::Preprocessor(const ImageTransform& transform, const Augmentation& augmentation)
    : transform_(transform), augmentation_(augmentation) {
  transform.check();
  check_probability("Augmentation", "min_scale", augmentation.min_scale);
  if (augmentation.padding < 0 || augmentation.padding > kLongestInputSide) {
    fail("Augmentation", "padding must be from 0 to ", kLongestInputSide, ", not ", augmentation.padding);
  }
  for (int64_t c = 0; c < transform.channels; ++c) {
    const auto mean = static_cast<float>(transform.mean[c % transform.mean.size()]);
    const auto deviation = static_cast<float>(transform.std[c % transform.std.size()]);
    for (int level = 0; level < 256; ++level) levels_[c][level] = (static_cast<float>(level) / 255 - mean) / deviation;
  }
}

void Preprocessor::run(const Bitmap& image, uint64_t key, float* out) const {
  Generator random(key);
  const int64_t padding = augmentation_.padding;
  const int64_t shift_y = up_to(random, 2 * padding) - padding;
  const int64_t shift_x = up_to(random, 2 * padding) - padding;
  const bool flip = up_to(random, 1) == 1 && augmentation_.flip;

  Bitmap part = image.channels > transform_.channels ? to_grey(image) : image;
  part = augmentation_.min_scale < 1 ? random_crop(part, transform_, augmentation_.min_scale, random)
                                     : center_crop(part, transform_);
  if (transform_.channels == 1) return normalize<1, 1>(part, shift_y, shift_x, flip, out);
  if (part.channels == 1) return normalize<1, 3>(part, shift_y, shift_x, flip, out);
  normalize<3, 3>(part, shift_y, shift_x, flip, out);
}

// Before the flip, the pixel at (y, x) is the image's at (y + shift_y, x + shift_x), or black if there is none.
template <int kFrom, int kTo>
void Preprocessor::normalize(const Bitmap& image, int64_t shift_y, int64_t shift_x, bool flip, float* out) const {
  const int64_t width = image.width;
  if (shift_y != 0 || shift_x != 0) {
    for (int64_t i = 0; i < image.height * width; ++i) {
      for (int c = 0; c < kTo; ++c) out[i * kTo + c] = levels_[c][0];
    }
  }
  const int64_t step = flip ? -kTo : kTo;
  for (int64_t y = std::max<int64_t>(-shift_y, 0); y < image.height - std::max<int64_t>(shift_y, 0); ++y) {
    const uint8_t* from = image.row(y + shift_y);
    float* to = out + (y * width + (flip ? width - 1 : 0)) * kTo;
    for (int64_t x = std::max<int64_t>(-shift_x, 0); x < width - std::max<int64_t>(shift_x, 0); ++x) {
      for (int c = 0; c < kTo; ++c) to[x * step + c] = levels_[c][from[(x + shift_x) * kFrom + c % kFrom]];
    }
  }
}

Tensor resize_image(const Tensor& image, int64_t height, int64_t width, Interpolation interpolation) {
  const Bitmap source = Bitmap::from_tensor(image, "resize_image");
  check_image_size(height, width, "resize_image", kMaxPixels);
  const Bitmap resized = resample(source, height, width, {0, 0, height, width}, interpolation);
  return (resized.data == source.data ? resized.clone() : resized).tensor();
}

Tensor preprocess(const Tensor& image, const ImageTransform& transform, const Augmentation& augmentation,
                  uint64_t key) {
  const Preprocessor preprocessor(transform, augmentation);
  const Tensor result = empty({transform.height, transform.width, transform.channels});
  preprocessor.run(Bitmap::from_tensor(image, "preprocess"), key, result.data_ptr<float>());
  return result.permute({2, 0, 1});
}

}  // namespace wick::data
