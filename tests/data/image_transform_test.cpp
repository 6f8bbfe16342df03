// Resizing, cropping, normalizing and the random changes. interop/image_test.py compares with Pillow and timm.
#include "wick/data/image_transform.h"

#include <algorithm>
#include <set>

#include "tests/support/check.h"
#include "wick/factories.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

using data::Interpolation;
using data::preprocess;
using data::resize_image;
using Levels = std::vector<int64_t>;

// The grey levels 1, 2, 3 and so on.
Tensor counting(int64_t height, int64_t width) {
  return arange(1, height * width + 1).to(kUInt8).view({1, height, width});
}

Levels levels_of(const Tensor& input) { return (input * 255 + 0.5).to_vector<int64_t>(); }

data::ImageTransform grey(int64_t height, int64_t width) { return {.channels = 1, .height = height, .width = width}; }

TEST_CASE("Resizing gives the pixels that Pillow gave") {
  const Tensor row = tensor({0, 255, 255, 10, 100, 30, 200}, kUInt8).view({1, 1, 7});
  const auto check = [&](Interpolation interpolation, const Levels& expected) {
    const int64_t size = std::ssize(expected);
    CHECK(resize_image(row, 1, size, interpolation).to_vector<int64_t>() == expected);
    CHECK(resize_image(row.transpose(1, 2), size, 1, interpolation).to_vector<int64_t>() == expected);
    CHECK(resize_image(row.expand({3, 2, 7}), 5, size, interpolation)[2][4].to_vector<int64_t>() == expected);
  };
  check(Interpolation::kBilinear, {164, 104, 106});
  check(Interpolation::kBicubic, {163, 109, 102});
  check(Interpolation::kBilinear, {0, 140, 255, 255, 96, 41, 97, 48, 107, 200});
  check(Interpolation::kBicubic, {0, 136, 255, 255, 81, 23, 100, 34, 105, 210});

  resize_image(row, 1, 7).zero_();
  CHECK(row[0][0][1].item<int>() == 255);
}

TEST_CASE("The centre crop rounds halves to even, as torchvision does") {
  CHECK(levels_of(preprocess(counting(1, 2), grey(1, 1))) == Levels{1});
  CHECK(levels_of(preprocess(counting(1, 4), grey(1, 1))) == Levels{3});
  CHECK(levels_of(preprocess(counting(4, 2), grey(2, 2))) == Levels{3, 4, 5, 6});
  CHECK(levels_of(preprocess(counting(3, 2), grey(1, 2))) == Levels{3, 4});
  data::ImageTransform transform = grey(2, 2);
  transform.crop_pct = 0.5;
  CHECK(levels_of(preprocess(counting(4, 4), transform)) == Levels{6, 7, 10, 11});
  transform.crop_mode = data::CropMode::kSquash;
  check_close(preprocess(counting(8, 30), transform) * 255,
              resize_image(counting(8, 30), 4, 4).narrow(1, 1, 2).narrow(2, 1, 2));
}

TEST_CASE("Channels are converted and normalized") {
  const Tensor color = tensor({255, 51, 0}, kUInt8).view({3, 1, 1});
  const data::ImageTransform transform{.height = 1, .width = 1, .mean = {0.5, 0.1, 0.2}, .std = {0.25}};
  check_close(preprocess(color, transform).flatten(), tensor({2.0, 0.4, -0.8}));
  check_close(preprocess(color.narrow(0, 1, 1), transform).flatten(), tensor({-1.2, 0.4, 0.0}));
  CHECK(levels_of(preprocess(color, grey(1, 1))) == Levels{106});
}

TEST_CASE("A strip of a million pixels is never enlarged as a whole") {
  // At the crop's scale it would have 50 billion pixels.
  for (const Shape& shape : {Shape{1, 1, 1000000}, Shape{1, 1000000, 1}}) {
    CHECK(levels_of(preprocess(full(shape, 90, kUInt8), grey(224, 224)).mean()) == Levels{90});
  }
}

TEST_CASE("Padding and flipping reach every shift, and depend on the key alone") {
  std::set<Levels> expected;
  const Tensor padded = zeros({5, 6});
  padded.narrow(0, 1, 3).narrow(1, 1, 4).copy_(counting(3, 4)[0]);
  for (int shift = 0; shift < 9; ++shift) {
    Levels part = padded.narrow(0, shift / 3, 3).narrow(1, shift % 3, 4).to_vector<int64_t>();
    expected.insert(part);
    for (auto row = part.begin(); row != part.end(); row += 4) std::reverse(row, row + 4);
    expected.insert(part);
  }
  std::set<Levels> seen;
  for (uint64_t key = 0; key < 200; ++key) {
    const auto augmented = [&] {
      return levels_of(preprocess(counting(3, 4), grey(3, 4), {.padding = 1, .flip = true}, key));
    };
    seen.insert(augmented());
    CHECK(augmented() == augmented());
    CHECK(preprocess(counting(3, 4), grey(3, 4), {.padding = 50}, key).min().item<float>() >= 0);
  }
  CHECK(seen == expected);
}

TEST_CASE("A random resized crop keeps to its area and aspect ratio") {
  // Red tells the row and green the column, so the corners of the result show the part that was taken.
  const Tensor image = zeros({3, 60, 60}, kUInt8);
  image[0] = arange(60).view({60, 1});
  image[1] = arange(60);
  double least = 1;
  double most = 0;
  for (uint64_t key = 0; key < 100; ++key) {
    const Tensor part = preprocess(image, {.height = 64, .width = 64}, {.min_scale = 0.25}, key) * 255;
    const double height = (part[0][63][0] - part[0][0][0]).item<double>() + 1;
    const double width = (part[1][0][63] - part[1][0][0]).item<double>() + 1;
    CHECK(std::max(height, width) <= std::min(height, width) * 4 / 3 + 1.2);  // each side is rounded
    least = std::min(least, height * width / 3600);
    most = std::max(most, height * width / 3600);
  }
  CHECK((least > 0.24 && least < 0.3 && most > 0.85));
  CHECK(levels_of(preprocess(counting(1, 101), grey(1, 1), {.min_scale = 0.5})) == Levels{51});
}

TEST_CASE("A transform or an image that makes no sense is an error") {
  const Tensor image = counting(2, 2);
  check_throws([&] { preprocess(image, {.channels = 4}); }, "channels must be 1 or 3, not 4");
  check_throws([&] { preprocess(image, {.height = 0}); }, "height and width must be from 1");
  check_throws([&] { preprocess(image, {.crop_pct = 1.5}); }, "crop_pct must be from");
  check_throws([&] { preprocess(image, {.mean = {0, 0}}); }, "mean has 2 values, but there are 3 channels");
  check_throws([&] { preprocess(image, {.std = {0}}); }, "std must be above 0");
  check_throws([&] { preprocess(image, {}, {.min_scale = 2}); }, "min_scale");
  check_throws([&] { preprocess(image, {}, {.padding = -1}); }, "padding must be from 0");
  check_throws([&] { preprocess(image.to(kFloat32), {}); }, "an image is uint8 [1 or 3, height, width]");
  check_throws([&] { resize_image(image, 0, 3); }, "resize_image: the image is 3 x 0 pixels");
}

}  // namespace
}  // namespace wick::test
