// Any bytes are either refused with a clear error, or are an image or an IDX array that holds what it says.
#include <algorithm>

#include "data/image/idx.h"
#include "tests/fuzz/expect.h"
#include "wick/data/image.h"
#include "wick/data/image_transform.h"

namespace wick::test {
namespace {

constexpr int64_t kPixelLimit = 1 << 14;  // for speed

void check_image(std::string_view bytes) {
  const Tensor image = data::decode_image(bytes, "input", kPixelLimit);
  expect(image.size(0) == 1 || image.size(0) == 3, "an image is grey or RGB");
  expect(image.numel() > 0 && image.size(1) * image.size(2) <= kPixelLimit, "an image is within the limit");

  // The last bytes choose the transform.
  const auto choice = [&](size_t place, int count) {
    return static_cast<uint8_t>(bytes[bytes.size() - place]) % count;
  };
  const data::ImageTransform transform{.channels = 1 + 2 * choice(1, 2),
                                       .height = 1 + choice(2, 9),
                                       .width = 1 + choice(3, 9),
                                       .crop_pct = 1.0 / (1 + choice(4, 7) / 3.0),
                                       .crop_mode = static_cast<data::CropMode>(choice(5, 2)),
                                       .interpolation = static_cast<data::Interpolation>(choice(6, 2))};
  const data::Augmentation augmentation{.min_scale = choice(7, 3) / 2.0, .padding = choice(8, 12), .flip = true};
  const Tensor input = data::preprocess(image, transform, augmentation, bytes.size());
  const float* values = input.data_ptr<float>();
  expect(std::all_of(values, values + input.numel(), [](float value) { return value >= 0 && value <= 1; }),
         "levels go from 0 to 1");
}

void check_idx(std::string_view bytes) {
  const data::IdxArray array = data::parse_idx(bytes, "input");
  uint64_t count = 1;
  for (const int64_t size : array.sizes) count *= size;
  expect(array.values.size() == count, "an array has as many values as its sizes say");
  if (bytes[0] == 0) expect(4 + 4 * array.sizes.size() + count == bytes.size(), "the array makes up a plain file");
}

}  // namespace
}  // namespace wick::test

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  for (const auto check : {wick::test::check_image, wick::test::check_idx}) {
    try {
      check({bytes, size});
    } catch (const wick::Error& error) {
      wick::test::expect_good_message(error, "input");
    }
  }
  return 0;
}
