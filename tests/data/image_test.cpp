// Decoding every kind of JPEG, PNG and WebP, and refusing what is damaged. interop/image_test.py compares with Pillow.
#include "wick/data/image.h"

#include <filesystem>

#include "tests/data/encode.h"
#include "tests/support/check.h"
#include "tests/support/spare_memory.h"
#include "tests/support/temp_dir.h"
#include "wick/data/image_dataset.h"
#include "wick/factories.h"
#include "wick/models/image_classifier.h"
#include "wick/ops.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using namespace std::string_literals;
using data::decode_image;

constexpr size_t kAfterPngHeader = 33;

Bytes noise(size_t count) {
  Generator random(1);
  Bytes bytes(count);
  for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.next());
  return bytes;
}

Bytes plain(int pixels, const Bytes& color) {
  Bytes bytes;
  for (int i = 0; i < pixels; ++i) bytes.insert(bytes.end(), color.begin(), color.end());
  return bytes;
}

// `expected` has the channels of a pixel side by side.
void check_pixels(const std::string& file, const Shape& shape, const Bytes& expected, double tolerance = 0) {
  const Tensor image = decode_image(file);
  CHECK(image.dtype() == kUInt8);
  REQUIRE(image.sizes() == shape);
  check_close(image.permute({1, 2, 0}).flatten(), tensor(expected), 0, tolerance);
}

void check_refused(const std::string& file, const std::string& cause) {
  check_throws([&] { decode_image(file, "cat.jpg"); }, "cat.jpg: " + cause);
}

std::string deep_png(const std::vector<uint32_t>& levels, int color_type = 0, int channels = 1) {
  std::string bytes;
  for (const uint32_t level : levels) bytes += big_endian(level).substr(2);
  return encode_png(1, static_cast<int>(levels.size()) / channels, {bytes.begin(), bytes.end()},
                    {.color_type = color_type, .bits = 16});
}

TEST_CASE("PNGs of every colour type and depth become 8-bit grey or RGB") {
  for (const bool interlaced : {false, true}) {
    check_pixels(encode_png(9, 11, noise(99), {.interlaced = interlaced}), {1, 9, 11}, noise(99));
    check_pixels(encode_png(9, 11, noise(297), {.color_type = 2, .interlaced = interlaced}), {3, 9, 11}, noise(297));
  }
  check_pixels(encode_png(1, 3, {0, 1, 1}, {.bits = 1}), {1, 1, 3}, {0, 255, 255});
  check_pixels(encode_png(1, 3, {0, 1, 3}, {.bits = 2}), {1, 1, 3}, {0, 85, 255});
  check_pixels(encode_png(1, 2, {0x12, 0x34, 0xFF, 0xFF}, {.bits = 16}), {1, 1, 2}, {0x12, 0xFF});
  check_pixels(encode_png(1, 1, {1, 9, 2, 9, 99, 9}, {.color_type = 2, .bits = 16}), {3, 1, 1}, {1, 2, 99});
  check_pixels(encode_png(2, 1, {1, 0}, {.color_type = 3, .bits = 4, .palette = {1, 2, 3, 4, 5, 6}}), {3, 2, 1},
               {4, 5, 6, 1, 2, 3});
}

TEST_CASE("What is transparent is laid over white") {
  check_pixels(encode_png(1, 3, {0, 255, 0, 0, 0, 128}, {.color_type = 4}), {1, 1, 3}, {0, 255, 127});
  check_pixels(encode_png(1, 2, {10, 20, 30, 255, 5, 105, 255, 51}, {.color_type = 6}), {3, 1, 2},
               {10, 20, 30, 205, 225, 255});
  check_pixels(encode_png(1, 2, {7, 8}, {.transparent_grey = 7}), {1, 1, 2}, {255, 8});
  check_pixels(encode_png(1, 2, {0, 1}, {.color_type = 3, .palette = {1, 2, 3, 4, 5, 6}, .palette_alpha = {0}}),
               {3, 1, 2}, {255, 255, 255, 4, 5, 6});
}

TEST_CASE("Light shapes on a transparent ground are laid over black") {
  check_pixels(encode_png(1, 3, {255, 255, 255, 0, 255, 128}, {.color_type = 4}), {1, 1, 3}, {255, 0, 128});
  check_pixels(encode_png(1, 3, {255, 255, 0, 0, 128, 128}, {.color_type = 4}), {1, 1, 3}, {255, 0, 64});
  const Bytes cream = {250, 245, 230, 255, 9, 9, 9, 0};
  check_pixels(encode_png(1, 2, cream, {.color_type = 6}), {3, 1, 2}, {250, 245, 230, 0, 0, 0});
  check_pixels(encode_webp(1, 2, cream), {3, 1, 2}, {250, 245, 230, 0, 0, 0});
  check_pixels(encode_png(1, 2, {0, 1}, {.bits = 1, .transparent_grey = 0}), {1, 1, 2}, {0, 255});
  check_pixels(encode_png(1, 2, {0, 1}, {.color_type = 3, .palette = Bytes(6, 255), .palette_alpha = {0}}), {3, 1, 2},
               {0, 0, 0, 255, 255, 255});
  check_pixels(deep_png({65535, 65535, 65535, 0}, 4, 2), {1, 1, 2}, {255, 0});
  // A white shape with a dark outline shows on white, and so does a faint dark one.
  Bytes outlined = plain(20, {255, 255});
  outlined[0] = outlined[3] = 0;
  CHECK(decode_image(encode_png(1, 20, outlined, {.color_type = 4}))[0][0][1].item<int>() == 255);
  check_pixels(encode_png(1, 2, {0, 50, 0, 0}, {.color_type = 4}), {1, 1, 2}, {205, 255});
}

TEST_CASE("Alpha that would hide the whole picture is dropped, or is an error if it is all there is") {
  for (const uint8_t alpha : Bytes{0, 1}) {
    check_pixels(encode_png(1, 2, {10, alpha, 200, alpha}, {.color_type = 4}), {1, 1, 2}, {10, 200});
  }
  check_refused(encode_png(1, 2, {0, 0, 0, 1}, {.color_type = 4}),
                "the image would be blank: its alpha only reaches 1");
  check_pixels(encode_png(1, 2, {0, 0, 0, 0}, {.color_type = 4}), {1, 1, 2}, {255, 255});
}

TEST_CASE("A 16-bit picture that uses little of its range is an error, not a blank") {
  check_refused(deep_png({0, 90, 255}), "the PNG has 16 bits, but its values only go from 0 to 255");
  check_refused(deep_png({0, 1}), "the PNG has 16 bits, but its values only go from 0 to 1");
  check_refused(deep_png({0, 4080}), "the PNG has 16 bits, but its values only go from 0 to 4080");
  check_refused(deep_png({200}), "the PNG has 16 bits, but its values only go from 200 to 200");
  check_refused(deep_png({31744, 33001}), "the PNG has 16 bits, but its values only go from 31744 to 33001");
  check_refused(deep_png({10, 200, 30}, 2, 3), "the PNG has 16 bits, but its values only go from 10 to 200");
  check_refused(deep_png({7, 65535, 250, 65535, 65535, 0}, 4, 2), "the PNG has 16 bits, but its values only go from 7");
  std::vector<uint32_t> hot(300, 90);
  hot[7] = 65535;
  check_refused(deep_png(hot), "the PNG has 16 bits, but its values only go from 90 to under 4186");
  // These lose nothing that 8 bits could show.
  check_pixels(deep_png({0, 3 * 257, 9 * 256}), {1, 1, 3}, {0, 3, 9});
  check_pixels(deep_png({30001, 30001}), {1, 1, 2}, {117, 117});
  check_pixels(deep_png({5, 16383}), {1, 1, 2}, {0, 63});
}

TEST_CASE("A dark picture among bright ones of 16 bits keeps its darkness") {
  const TempDir folder;
  std::filesystem::create_directory(folder.path("a"));
  folder.write("a/0.png", deep_png({0, 1000}));
  folder.write("a/1.png", encode_png(1, 2, {0, 255}));
  check_throws([&] { data::ImageDataset::from_folder(folder.path()).get(0); }, "0.png: the PNG has 16 bits, but");
  folder.write("a/2.png", deep_png({0, 64000}));
  const auto dataset = data::ImageDataset::from_folder(folder.path());
  check_close(dataset.get(0).image.flatten(), tensor({0, 3}));
  check_close(dataset.get(2).image.flatten(), tensor({0, 250}));
}

TEST_CASE("WebP decodes, lossy or not, and turns upright") {
  const Bytes pixels = {1, 2, 3, 255, 200, 100, 50, 255};
  check_pixels(encode_webp(1, 2, pixels), {3, 1, 2}, {1, 2, 3, 200, 100, 50});
  check_pixels(encode_webp(1, 2, pixels) + "a trailer", {3, 1, 2}, {1, 2, 3, 200, 100, 50});
  check_pixels(encode_webp(9, 19, plain(171, {200, 100, 50, 255}), {.lossy = true}), {3, 9, 19},
               plain(171, {200, 100, 50}), 2);
  for (const std::string& prefix : {""s, "Exif\0\0"s}) {
    check_pixels(encode_webp(1, 2, pixels, {.exif = prefix + encode_exif(8)}), {3, 2, 1}, {200, 100, 50, 1, 2, 3});
  }
  check_throws([&] { decode_image(encode_webp(1, 2, pixels), "a", 1); }, "the limit is 1 pixels");
  const std::string file = encode_webp(16, 16, noise(1024));
  for (size_t size = file.size() - 2; size > 12; size -= 7) check_refused(file.substr(0, size), "the WebP is damaged");
}

TEST_CASE("JPEGs in grey, colour and CMYK decode, progressive or not") {
  for (const bool progressive : {false, true}) {
    check_pixels(encode_jpeg(9, 19, noise(171), {.channels = 1, .progressive = progressive}), {1, 9, 19}, noise(171),
                 2);
    const Bytes orange = plain(171, {200, 100, 50});
    check_pixels(encode_jpeg(9, 19, orange, {.progressive = progressive}), {3, 9, 19}, orange, 2);
    for (const bool ycck : {false, true}) {
      const JpegOptions cmyk{.channels = 4, .ycck = ycck, .progressive = progressive};
      check_pixels(encode_jpeg(9, 19, plain(171, {250, 125, 63, 204}), cmyk), {3, 9, 19}, orange, 2);
    }
  }
}

TEST_CASE("Each EXIF orientation is undone, wherever it is stored") {
  const Bytes stored = {10, 50, 90, 130, 170, 210};
  const Bytes upright[] = {stored,
                           {90, 50, 10, 210, 170, 130},
                           {210, 170, 130, 90, 50, 10},
                           {130, 170, 210, 10, 50, 90},
                           {10, 130, 50, 170, 90, 210},
                           {130, 10, 170, 50, 210, 90},
                           {210, 90, 170, 50, 130, 10},
                           {90, 210, 50, 170, 10, 130}};
  const std::string png = encode_png(2, 3, stored);
  const auto png_with = [&](const std::string& exif, size_t at) {
    return std::string(png).insert(at, png_chunk("eXIf", exif));
  };
  for (int orientation = 1; orientation <= 8; ++orientation) {
    CAPTURE(orientation);
    const Shape shape = orientation < 5 ? Shape{1, 2, 3} : Shape{1, 3, 2};
    for (const bool little_endian : {false, true}) {
      const std::string exif = encode_exif(orientation, little_endian);
      check_pixels(encode_jpeg(2, 3, stored, {.channels = 1, .exif = exif}), shape, upright[orientation - 1], 2);
      check_pixels(png_with(exif, kAfterPngHeader), shape, upright[orientation - 1]);
      check_pixels(png_with(exif, png.size() - 12), shape, upright[orientation - 1]);
    }
  }
  for (const std::string& broken :
       {encode_exif(0), encode_exif(9), encode_exif(6).substr(0, 31), "MM\0*\xFF\xFF\xFF\xFF"s}) {
    check_pixels(png_with(broken, kAfterPngHeader), {1, 2, 3}, stored);
  }
}

TEST_CASE("An image that is cut short anywhere is an error that names it") {
  const Bytes pixels = noise(16 * 16 * 3);
  // Each file, and the size of its end marker, which holds no pixels.
  for (const auto& [file, end] : {std::pair{encode_jpeg(16, 16, pixels), 2},
                                  {encode_jpeg(16, 16, pixels, {.progressive = true}), 2},
                                  {encode_png(16, 16, pixels, {.color_type = 2}), 12}}) {
    for (size_t size = file.size() - end - 1; size > 7; --size) check_refused(file.substr(0, size), "the ");
    const std::string cut = file.substr(0, file.size() - 40);
    check_refused(cut + std::string(5000, '\0'), "the ");  // as a broken download may leave it
    check_refused(cut, end == 2 ? "the JPEG is damaged: the file is cut short" : "the PNG is damaged: the file is cut");
  }
}

TEST_CASE("A whole picture is read, whatever follows it or strays between its parts") {
  for (const bool progressive : {false, true}) {
    const std::string jpeg = encode_jpeg(32, 32, noise(3072), {.progressive = progressive});
    const std::string open = jpeg.substr(0, jpeg.size() - 2);
    const std::string stray(300, 'x');
    for (const std::string& quirky :
         {jpeg + "a video follows", open, open + "SEFH a camera's trailer SEFT", open + std::string(300, '\0'),
          open + std::string(300, '\xFF'), open + "\xFF\x02 no marker", open + jpeg, open + stray + "\xFF\xD9",
          std::string(jpeg).insert(20, stray), std::string(jpeg).insert(jpeg.rfind("\xFF\xC4"), stray)}) {
      CHECK_NOTHROW(check_close(decode_image(quirky), decode_image(jpeg), 0, 0));
    }
  }
  const std::string png = encode_png(8, 8, noise(64));
  const std::string open = png.substr(0, png.size() - 12);
  for (const std::string& quirky : {png + "more", open, open + "a trailer of some length",
                                    std::string(png).insert(kAfterPngHeader, png_chunk("iCCP", "no profile"))}) {
    CHECK_NOTHROW(check_pixels(quirky, {1, 8, 8}, noise(64)));
  }
}

TEST_CASE("Damage inside an image is an error") {
  std::string jpeg = encode_jpeg(32, 32, noise(3072));
  check_refused(jpeg.erase(jpeg.size() - 502, 500), "the JPEG is damaged");
  for (const size_t from_end : {30U, 14U}) {  // in the pixels, and in their checksum
    std::string png = encode_png(8, 8, noise(64));
    png[png.size() - from_end] ^= 1;
    check_refused(png, "the PNG is damaged");
  }
}

TEST_CASE("An oversized image is refused by its header alone") {
  const auto png_claiming = [](uint32_t height, uint32_t width) {
    const std::string header = png_chunk("IHDR", big_endian(width) + big_endian(height) + "\x08\0\0\0\0"s);
    return encode_png(1, 1, {0}).replace(8, header.size(), header);
  };
  check_refused(png_claiming(0x7FFFFFFF, 0x7FFFFFFF),
                "the image is 2147483647 x 2147483647 pixels, which is too large");
  check_refused(png_claiming(1, 1000001), "the image is 1000001 x 1 pixels, which is too large");
  std::string jpeg = encode_jpeg(1, 1, {0, 0, 0});
  check_refused(jpeg.replace(jpeg.find("\xFF\xC0") + 5, 4, big_endian(60000U << 16 | 50000)),
                "the image is 50000 x 60000 pixels, which is too large: the limit is 134217728 pixels");

  const std::string small = encode_png(2, 3, noise(6));
  CHECK(decode_image(small, "a", 6).numel() == 6);
  check_throws([&] { decode_image(small, "a", 5); }, "the limit is 5 pixels");
}

TEST_CASE("The format comes from the content, and another one is named") {
  const TempDir folder;
  CHECK(data::read_image(folder.write("really-png.jpg", encode_png(1, 1, {77}))).item<int>() == 77);
  check_throws([&] { data::read_image(folder.path("none.png")); }, "none.png: cannot open");
  check_refused("", "the file is empty");
  check_refused("<!DOCTYPE html>", "not a JPEG, PNG or WebP image: it starts with \"<!DOCTYPE html>\"");
  check_refused("GIF89a\1\1", "the image is in the GIF format");
  check_refused("\0\0\0\x18"s + "ftypheic", "the image is in the HEIC format");
}

TEST_CASE("a thumbnail of a JPEG is close to the resized image, upright, and takes little memory") {
  constexpr int kHeight = 403;
  constexpr int kWidth = 610;
  Bytes ramps;
  for (int i = 0; i < kHeight * kWidth; ++i) {
    const auto level = [](int value) { return static_cast<uint8_t>(value); };
    ramps.insert(ramps.end(), {level(i / kWidth / 2), level(i % kWidth / 3), 90});
  }
  const TempDir folder;
  const std::string path = folder.write("a.jpg", encode_jpeg(kHeight, kWidth, ramps, {.exif = encode_exif(6)}));
  const int64_t before = memory_stats().allocated;
  reset_peak_memory_stats();
  const Tensor small = data::read_thumbnail(path, 24);
  CHECK(memory_stats().peak_allocated - before < std::ssize(ramps) / 16);
  const Tensor whole = data::read_image(path);
  check_close(small, data::resize_image(whole, 36, 24, data::Interpolation::kBicubic), 0, 5);
  CHECK(equal(data::read_thumbnail(path, 500), whole));
  check_throws([&] { data::read_thumbnail(path, 0); }, "at least 1 pixel");
}

TEST_CASE("a JPEG that does not fit in memory is scored as a thumbnail, with a note") {
  constexpr int kSide = 1600;
  const TempDir folder;
  std::filesystem::create_directories(folder.path("grey"));
  folder.write("grey/large.jpg", encode_jpeg(kSide, kSide, Bytes(size_t{kSide} * kSide, 90), {.channels = 1}));
  folder.write("grey/small.jpg", encode_jpeg(8, 8, Bytes(64, 90), {.channels = 1}));
  const auto images = data::ImageDataset::from_folder(folder.path());
  models::ImageClassifier model({.num_classes = 1, .classes = {"grey"}, .transform = {.height = 8, .width = 8}});
  CHECK(model.evaluate(images).notes.empty());
  const SpareMemory spare(kSide * kSide / 2);
  const models::Accuracy accuracy = model.evaluate(images);
  CHECK(accuracy.correct == 2);
  REQUIRE(accuracy.notes.size() == 1);
  CHECK(accuracy.notes[0] == "to fit in memory, 1 of the images had to be decoded at a smaller size");
}

}  // namespace
}  // namespace wick::test
