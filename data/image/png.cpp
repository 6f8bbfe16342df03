// Decodes PNG through libpng, which is kept from printing and from aborting.
#include <png.h>

#include <csetjmp>
#include <cstdio>
#include <cstring>

#include "data/image/decoders.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

class PngDecoder {
 public:
  PngDecoder(std::string_view bytes, const std::string& name)
      : rest_(bytes),
        name_(name),
        png_(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, stop, [](png_structp, const char*) {})),
        info_(png_create_info_struct(png_)) {}
  ~PngDecoder() { png_destroy_read_struct(&png_, &info_, nullptr); }
  PngDecoder(const PngDecoder&) = delete;
  PngDecoder& operator=(const PngDecoder&) = delete;

  Picture decode(int64_t max_pixels) {
    if (info_ == nullptr) throw OutOfMemory("out of memory for decoding the PNG");
    guard([&] { read_header(); });
    const int64_t height = png_get_image_height(png_, info_);
    const int64_t width = png_get_image_width(png_, info_);
    check_image_size(height, width, name_, max_pixels);
    int passes = 0;
    guard([&] {
      png_set_expand(png_);  // palettes, fewer than 8 bits, and a transparent colour
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    const bool is_deep = png_get_bit_depth(png_, info_) == 16;
    const Bitmap image = Bitmap::make(height, width, int64_t{png_get_channels(png_, info_)} * (is_deep ? 2 : 1));
    guard([&] {
      for (int64_t row = 0; row < passes * height; ++row) png_read_row(png_, image.row(row % height), nullptr);
    });
    // The pixels are whole and checked by now. Only EXIF data may follow that matters.
    succeeds([&] { png_read_end(png_, info_); });
    Picture picture = is_deep ? narrow_to_8_bits(image) : Picture{image};
    if (picture.pixels.channels % 2 == 0) picture.pixels = remove_alpha(picture.pixels, name_);
    picture.pixels = apply_exif(picture.pixels, exif());
    return picture;
  }

 private:
  // libpng leaves by longjmp, which skips destructors, so `calls` must have no local that needs one.
  template <class Calls>
  bool succeeds(const Calls& calls) {
    if (setjmp(png_jmpbuf(png_)) != 0) return false;
    calls();
    return true;
  }

  template <class Calls>
  void guard(const Calls& calls) {
    if (!succeeds(calls)) fail(printable(name_), "the PNG is damaged: ", printable(cause_));
  }

  void read_header() {
    png_set_read_fn(png_, this, read);
    png_set_user_limits(png_, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // check_image_size() has the better message
    // Skips profiles and text, which can inflate to any size and are often slightly malformed.
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
    png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT, reinterpret_cast<png_const_bytep>("eXIf"), 1);
    png_read_info(png_, info_);
  }

  std::string_view exif() const {
    png_uint_32 size = 0;
    png_bytep data = nullptr;
    png_get_eXIf_1(png_, info_, &size, &data);
    return {reinterpret_cast<const char*>(data), size};
  }

  static void read(png_structp png, png_bytep to, size_t count) {
    std::string_view& rest = static_cast<PngDecoder*>(png_get_io_ptr(png))->rest_;
    if (count > rest.size()) png_error(png, "the file is cut short");
    std::memcpy(to, rest.data(), count);
    rest.remove_prefix(count);
  }

  [[noreturn]] static void stop(png_structp png, const char* cause) {
    auto& decoder = *static_cast<PngDecoder*>(png_get_error_ptr(png));
    std::snprintf(decoder.cause_, sizeof decoder.cause_, "%s", cause);
    png_longjmp(png, 1);
  }

  std::string_view rest_;
  const std::string& name_;
  char cause_[256] = "";
  png_structp png_;
  png_infop info_;
};

}  // namespace

Picture decode_png(std::string_view bytes, const std::string& name, int64_t max_pixels) {
  return PngDecoder(bytes, name).decode(max_pixels);
}

}  // namespace wick::data
