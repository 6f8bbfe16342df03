// The encoders, through the same libraries. A mistake in a test makes them abort.
#include "tests/data/encode.h"

#include <png.h>
#include <webp/encode.h>
#include <zlib.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

// It needs <cstdio> first.
#include <jpeglib.h>

namespace wick::test {

std::string encode_png(int height, int width, const Bytes& samples, const PngOptions& options) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto append = [](png_structp self, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(self))->append(bytes, bytes + count);
  };
  png_set_write_fn(png, &file, append, [](png_structp) {});
  png_set_IHDR(png, info, width, height, options.bits, options.color_type, options.interlaced ? 1 : 0, 0, 0);
  if (!options.palette.empty()) {
    png_set_PLTE(png, info, reinterpret_cast<png_const_colorp>(options.palette.data()),
                 static_cast<int>(options.palette.size() / 3));
  }
  const png_color_16 color{.gray = static_cast<png_uint_16>(options.transparent_grey)};
  if (options.transparent_grey >= 0) png_set_tRNS(png, info, nullptr, 0, &color);
  if (const Bytes& alpha = options.palette_alpha; !alpha.empty()) {
    png_set_tRNS(png, info, alpha.data(), static_cast<int>(alpha.size()), nullptr);
  }
  png_write_info(png, info);
  png_set_packing(png);
  const int passes = png_set_interlace_handling(png);
  for (int row = 0; row < passes * height; ++row)
    png_write_row(png, &samples[row % height * (samples.size() / height)]);
  png_write_end(png, info);
  png_destroy_write_struct(&png, &info);
  return file;
}

std::string png_chunk(std::string_view type, std::string_view data) {
  const std::string body = std::string(type).append(data);
  const auto checksum = static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
  return big_endian(static_cast<uint32_t>(data.size())) + body + big_endian(checksum);
}

std::string encode_jpeg(int height, int width, const Bytes& samples, const JpegOptions& options) {
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg{.err = jpeg_std_error(&errors)};
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_height = height;
  jpeg.image_width = width;
  jpeg.input_components = options.channels;
  jpeg.in_color_space = options.channels == 1 ? JCS_GRAYSCALE : options.channels == 3 ? JCS_RGB : JCS_CMYK;
  jpeg_set_defaults(&jpeg);
  jpeg_set_quality(&jpeg, 100, TRUE);
  if (options.ycck) jpeg_set_colorspace(&jpeg, JCS_YCCK);
  if (options.progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  if (!options.exif.empty()) {
    const std::string marker = std::string("Exif\0\0", 6) + options.exif;
    jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(marker.data()),
                      static_cast<unsigned>(marker.size()));
  }
  for (int y = 0; y < height; ++y) {
    auto* row = const_cast<uint8_t*>(&samples[y * (samples.size() / height)]);
    jpeg_write_scanlines(&jpeg, &row, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(bytes, bytes + size);
  std::free(bytes);
  return file;
}

std::string encode_webp(int height, int width, const Bytes& samples, const WebpOptions& options) {
  uint8_t* bytes = nullptr;
  const size_t size = options.lossy ? WebPEncodeRGBA(samples.data(), width, height, 4 * width, 100, &bytes)
                                    : WebPEncodeLosslessRGBA(samples.data(), width, height, 4 * width, &bytes);
  std::string file(bytes, bytes + size);
  WebPFree(bytes);
  if (options.exif.empty()) return file;
  const auto little_endian = [](size_t value, size_t count) {
    const std::string digits = big_endian(static_cast<uint32_t>(value));
    return std::string(digits.rbegin(), digits.rend()).substr(0, count);
  };
  const auto chunk = [&](const std::string& type, const std::string& data) {
    return type + little_endian(data.size(), 4) + data;
  };
  const std::string header = little_endian(8, 4) + little_endian(width - 1, 3) + little_endian(height - 1, 3);
  return chunk("RIFF", "WEBP" + chunk("VP8X", header) + file.substr(12) + chunk("EXIF", options.exif));
}

std::string encode_exif(int orientation, bool little_endian) {
  std::string exif = little_endian ? "II" : "MM";
  const auto add = [&](int value, int bytes) {
    std::string digits = big_endian(value).substr(4 - bytes);
    if (little_endian) std::reverse(digits.begin(), digits.end());
    exif += digits;
  };
  add(42, 2), add(8, 4), add(2, 2);
  add(0x0100, 2), add(4, 2), add(1, 4), add(3, 4);
  add(0x0112, 2), add(3, 2), add(1, 4), add(orientation, 2), add(0, 2);
  add(0, 4);
  return exif;
}

std::string big_endian(uint32_t value) {
  std::string bytes;
  for (int shift = 24; shift >= 0; shift -= 8) bytes += static_cast<char>(value >> shift);
  return bytes;
}

std::string encode_idx(const std::vector<uint32_t>& sizes, std::string_view values) {
  std::string file = big_endian(0x800 + static_cast<uint32_t>(sizes.size()));
  for (const uint32_t size : sizes) file += big_endian(size);
  return file.append(values);
}

std::string gzip(std::string bytes) {
  z_stream zlib{};
  deflateInit2(&zlib, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY);
  std::string packed(deflateBound(&zlib, bytes.size()), '\0');
  zlib.next_in = reinterpret_cast<Bytef*>(bytes.data());
  zlib.avail_in = static_cast<uInt>(bytes.size());
  zlib.next_out = reinterpret_cast<Bytef*>(packed.data());
  zlib.avail_out = static_cast<uInt>(packed.size());
  deflate(&zlib, Z_FINISH);
  packed.resize(zlib.total_out);
  deflateEnd(&zlib);
  return packed;
}

}  // namespace wick::test
