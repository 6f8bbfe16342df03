// Tells image formats apart by their first bytes, and hands a file to its decoder.
#include "wick/data/image.h"

#include <algorithm>

#include "data/image/decoders.h"
#include "data/image/resample.h"
#include "runtime/allocator.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

using namespace std::string_view_literals;

// A question mark stands for any byte.
struct Signature {
  std::string_view start;
  std::string_view format;
};

constexpr Signature kSignatures[] = {
    {"\xFF\xD8\xFF", "JPEG"},
    {"\x89PNG", "PNG"},
    {"GIF87a", "GIF"},
    {"GIF89a", "GIF"},
    {"RIFF????WEBP", "WebP"},
    {"????ftypavi", "AVIF"},
    {"????ftyphe", "HEIC"},
    {"????ftypm?f1", "HEIC"},
    {"BM????\0\0\0\0"sv, "BMP"},
    {"II*\0"sv, "TIFF"},
    {"MM\0*"sv, "TIFF"},
    {"\xFF\x0A", "JPEG XL"},
    {"????JXL \r\n", "JPEG XL"},
    {"????jP  \r\n", "JPEG 2000"},
    {"8BPS", "Photoshop"},
    {"P5\n", "PGM"},
    {"P6\n", "PPM"},
    {"<svg", "SVG"},
};

Picture decode(std::string_view bytes, const std::string& name, int64_t max_pixels, int64_t short_side = 0) {
  const std::string_view format = image_format(bytes);
  if (bytes.empty()) fail(printable(name), "the file is empty");
  if (format.empty())
    fail(printable(name), "not a JPEG, PNG or WebP image: it starts with ", quote(bytes.substr(0, 24)));
  if (!is_decodable(format))
    fail(printable(name), "the image is in the ", format, " format; convert it to JPEG or PNG");
  try {
    if (format == "JPEG") return decode_jpeg(bytes, name, max_pixels, short_side);
    return (format == "PNG" ? decode_png : decode_webp)(bytes, name, max_pixels);
  } catch (const Shortage& error) {
    throw Shortage(concat(printable(name), ": ", error.what()), error.needed);
  } catch (const OutOfMemory& error) {
    throw OutOfMemory(concat(printable(name), ": ", error.what()));
  }
}

Tensor to_tensor(const Picture& picture, const std::string& name) {
  if (!picture.doubt.empty()) fail(printable(name), picture.doubt);
  return picture.pixels.tensor();
}

}  // namespace

std::string_view image_format(std::string_view bytes) {
  const auto matches = [](char wanted, char byte) { return wanted == '?' || wanted == byte; };
  for (const auto& [start, format] : kSignatures) {
    if (bytes.size() >= start.size() && std::equal(start.begin(), start.end(), bytes.begin(), matches)) return format;
  }
  return {};
}

void check_image_size(int64_t height, int64_t width, const std::string& name, int64_t max_pixels) {
  const auto refuse = [&](const auto&... cause) {
    fail(printable(name), "the image is ", width, " x ", height, " pixels, ", cause...);
  };
  if (height < 1 || width < 1) refuse("which is empty");
  if (height > max_pixels / width) refuse("which is too large: the limit is ", max_pixels, " pixels");
  if (std::max(height, width) > kLongestSide) refuse("which is too large: the limit for a side is ", kLongestSide);
}

Bitmap shrink(const Bitmap& image, int64_t short_side) {
  if (short_side < 1) fail("thumbnail", "the shorter side must be at least 1 pixel, not ", short_side);
  const int64_t shortest = std::min(image.height, image.width);
  if (shortest <= short_side) return image;
  const auto scaled = [&](int64_t side) { return (side * short_side + shortest / 2) / shortest; };
  const Box all{0, 0, scaled(image.height), scaled(image.width)};
  return resample(image, all.height, all.width, all, Interpolation::kBicubic);
}

Picture read_picture(const std::string& path, int64_t max_pixels, int64_t short_side) {
  return decode(read_file(path), path, max_pixels, short_side);
}

Tensor read_image(const std::string& path, int64_t max_pixels) {
  return to_tensor(read_picture(path, max_pixels), path);
}

Tensor read_thumbnail(const std::string& path, int64_t short_side) {
  Picture picture = read_picture(path, kMaxPixels, short_side);
  picture.pixels = shrink(picture.pixels, short_side);
  return to_tensor(picture, path);
}

Tensor decode_image(std::string_view bytes, const std::string& name, int64_t max_pixels) {
  return to_tensor(decode(bytes, name, max_pixels), name);
}

}  // namespace wick::data
