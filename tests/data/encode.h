// Writes the image and IDX files that the tests and the fuzzer's seeds are made of.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace wick::test {

using Bytes = std::vector<uint8_t>;

struct PngOptions {
  int color_type = 0;  // as in the file: 0 grey, 2 RGB, 3 palette, 4 grey and alpha, 6 RGB and alpha
  int bits = 8;
  bool interlaced = false;
  Bytes palette{};        // red, green and blue of each entry
  Bytes palette_alpha{};  // of each entry
  int transparent_grey = -1;
};

// `samples` go row by row: a byte for each, or two for 16 bits.
std::string encode_png(int height, int width, const Bytes& samples, const PngOptions& options = {});
// A whole chunk, with its length and checksum. After the 33 bytes that end with IHDR, or before the 12 of IEND, any
// fits.
std::string png_chunk(std::string_view type, std::string_view data);

struct JpegOptions {
  int channels = 3;  // 4 are inverted CMYK
  bool ycck = false;
  bool progressive = false;
  std::string exif{};
};

std::string encode_jpeg(int height, int width, const Bytes& samples, const JpegOptions& options = {});

struct WebpOptions {
  bool lossy = false;
  std::string exif{};
};

// `samples` are red, green, blue and alpha.
std::string encode_webp(int height, int width, const Bytes& samples, const WebpOptions& options = {});

// EXIF data, from the TIFF header on, in which another tag comes before the orientation.
std::string encode_exif(int orientation, bool little_endian = false);

std::string big_endian(uint32_t value);
std::string encode_idx(const std::vector<uint32_t>& sizes, std::string_view values);
std::string gzip(std::string bytes);

}  // namespace wick::test
