// Decodes JPEG through libjpeg, which is kept from printing, from exiting and from painting over damage.
#include <algorithm>
#include <csetjmp>
#include <cstdio>
#include <vector>

// These need <cstdio> first, and this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

#include "data/decoders.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

using namespace std::string_view_literals;

constexpr int kExifMarker = JPEG_APP0 + 1;
constexpr std::string_view kExifPrefix = "Exif\0\0"sv;
// Encoders write about ten. Each is a pass over the whole image, however few bytes it has.
constexpr int kMostScans = 256;
// Cameras leave a few bytes, or zeros, after a scan. Anything more is data that the decoder lost its way in.
constexpr int kMostStrayBytes = 16;

// Inks are stored inverted, as Adobe's programs write them. This is Pillow's conversion, without a colour profile.
void cmyk_to_rgb(const uint8_t* inks, uint8_t* rgb, int64_t pixels) {
  for (int64_t x = 0; x < pixels; ++x, inks += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = static_cast<uint8_t>((inks[c] * inks[3] + 127) / 255);
  }
}

class JpegDecoder {
 public:
  explicit JpegDecoder(const std::string& name) : name_(name) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = on_message;
    monitor_.progress_monitor = on_progress;
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  Bitmap decode(std::string_view bytes, int64_t max_pixels) {
    guard([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &monitor_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, kExifMarker, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
    });
    check_image_size(jpeg_.image_height, jpeg_.image_width, name_, max_pixels);
    if (jpeg_.out_color_space == JCS_UNKNOWN) {
      fail(printable(name_), "a JPEG with ", jpeg_.num_components, " components is not grey, colour or CMYK");
    }
    const std::string exif = find_exif();
    const Bitmap image = Bitmap::make(jpeg_.image_height, jpeg_.image_width, jpeg_.num_components == 1 ? 1 : 3);
    std::vector<uint8_t> inks(jpeg_.out_color_space == JCS_CMYK ? image.width * 4 : 0);
    guard([&] {
      jpeg_start_decompress(&jpeg_);
      for (int64_t y = 0; y < image.height; ++y) {
        uint8_t* row = inks.empty() ? image.row(y) : inks.data();
        jpeg_read_scanlines(&jpeg_, &row, 1);
        if (!inks.empty()) cmyk_to_rgb(row, image.row(y), image.width);
      }
      jpeg_finish_decompress(&jpeg_);
    });
    return apply_exif(image, exif);
  }

 private:
  // libjpeg leaves by longjmp, which skips destructors, so `calls` must have no local that needs one.
  template <class Calls>
  void guard(const Calls& calls) {
    if (setjmp(exit_) != 0) throw_error();
    calls();
  }

  [[noreturn]] void throw_error() {
    if (jpeg_.input_scan_number > kMostScans) fail(printable(name_), "the JPEG has more than ", kMostScans, " scans");
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw OutOfMemory("out of memory for decoding the JPEG");
    if (errors_.msg_code == JWRN_JPEG_EOF) fail(printable(name_), "the JPEG is damaged: the file is cut short");
    char cause[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), cause);
    fail(printable(name_), "the JPEG is damaged, too large or of an unsupported kind: ", printable(cause));
  }

  static JpegDecoder& of(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }
  [[noreturn]] static void stop(j_common_ptr jpeg) { std::longjmp(of(jpeg).exit_, 1); }

  static void on_progress(j_common_ptr jpeg) {
    if (of(jpeg).jpeg_.input_scan_number > kMostScans) stop(jpeg);
  }

  // A level below 0 is a warning, after which libjpeg would make up the missing pixels.
  static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0 && !of(jpeg).is_warning_harmless()) stop(jpeg);
  }

  bool is_warning_harmless() const {
    const int code = errors_.msg_code;
    if (code != JWRN_EXTRANEOUS_DATA) {
      return code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL;
    }
    const int excess = errors_.msg_parm.i[0] - kMostStrayBytes;
    if (jpeg_.input_scan_number == 0 || excess <= 0) return true;
    const unsigned char* end = jpeg_.src->next_input_byte;
    return std::all_of(end - excess, end, [](unsigned char byte) { return byte == 0; });
  }

  std::string find_exif() const {
    for (const auto* marker = jpeg_.marker_list; marker != nullptr; marker = marker->next) {
      const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (data.starts_with(kExifPrefix)) return std::string(data.substr(kExifPrefix.size()));
    }
    return {};
  }

  const std::string& name_;
  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr monitor_{};
  std::jmp_buf exit_{};
};

}  // namespace

Bitmap decode_jpeg(std::string_view bytes, const std::string& name, int64_t max_pixels) {
  return JpegDecoder(name).decode(bytes, max_pixels);
}

}  // namespace wick::data
