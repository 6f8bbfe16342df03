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

#include "data/image/decoders.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr int kExifMarker = JPEG_APP0 + 1;
// Encoders write about ten. Each is a pass over the whole image, however few bytes it has.
constexpr int kMostScans = 256;

// A broken download may be filled up with zeros, which would decode as pixels. A scan itself may end in a zero or two,
// and has one after each FF.
std::string_view without_padding(std::string_view bytes) {
  const size_t last = bytes.find_last_not_of('\0');
  return bytes.size() - last <= 3 ? bytes : bytes.substr(0, last + (bytes[last] == '\xFF' ? 2 : 1));
}

// Inks are stored inverted, as Adobe's programs write them. This is Pillow's conversion, without a colour profile.
void cmyk_to_rgb(const uint8_t* inks, uint8_t* rgb, int64_t pixels) {
  for (int64_t x = 0; x < pixels; ++x, inks += 4) {
    for (int c = 0; c < 3; ++c) *rgb++ = static_cast<uint8_t>((inks[c] * inks[3] + 127) / 255);
  }
}

// The inverse DCT can give a half, a quarter or an eighth of each side. It aliases a little, so it leaves the last
// factor of two to the resampler.
int64_t reduction_for(int64_t side, int64_t wanted) {
  int64_t reduction = 1;
  while (wanted > 0 && reduction < DCTSIZE && side / (4 * reduction) >= wanted) reduction *= 2;
  return reduction;
}

class JpegDecoder {
 public:
  explicit JpegDecoder(const std::string& name) : name_(name) {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = stop;
    errors_.emit_message = on_message;
  }
  ~JpegDecoder() { jpeg_destroy_decompress(&jpeg_); }
  JpegDecoder(const JpegDecoder&) = delete;
  JpegDecoder& operator=(const JpegDecoder&) = delete;

  Picture decode(std::string_view bytes, int64_t max_pixels, int64_t short_side) {
    guard([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, kExifMarker, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
    });
    if (ran_out_) throw_error();
    check_image_size(jpeg_.image_height, jpeg_.image_width, name_, max_pixels);
    if (jpeg_.out_color_space == JCS_UNKNOWN) {
      fail(printable(name_), "a JPEG with ", jpeg_.num_components, " components is not grey, colour or CMYK");
    }
    const std::string exif = find_exif();
    const int64_t reduction = reduction_for(std::min(jpeg_.image_height, jpeg_.image_width), short_side);
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = static_cast<unsigned>(reduction);
    guard([&] { jpeg_calc_output_dimensions(&jpeg_); });
    const Bitmap image = Bitmap::make(jpeg_.output_height, jpeg_.output_width, jpeg_.num_components == 1 ? 1 : 3);
    std::vector<uint8_t> inks(jpeg_.out_color_space == JCS_CMYK ? image.width * 4 : 0);
    // Nothing after the last pixel is read, so it does not matter whether an end marker or a trailer is there.
    guard([&] {
      jpeg_.buffered_image = jpeg_has_multiple_scans(&jpeg_);
      jpeg_start_decompress(&jpeg_);
      if (jpeg_.buffered_image != FALSE) read_scans();
      for (int64_t y = 0; y < image.height; ++y) {
        uint8_t* row = inks.empty() ? image.row(y) : inks.data();
        jpeg_read_scanlines(&jpeg_, &row, 1);
        if (!inks.empty()) cmyk_to_rgb(row, image.row(y), image.width);
      }
    });
    // Arithmetic coding takes any marker for the end of its data, so there a cut gives no warning.
    if (ran_out_ && jpeg_.arith_code != FALSE) throw_error();
    return {.pixels = apply_exif(image, exif), .reduction = reduction};
  }

 private:
  void read_scans() {
    for (int status = JPEG_REACHED_SOS; status != JPEG_SCAN_COMPLETED || !has_all_scans();) {
      status = jpeg_consume_input(&jpeg_);
      if (jpeg_.input_scan_number > kMostScans || (status == JPEG_REACHED_EOI && ran_out_)) std::longjmp(exit_, 1);
      if (status == JPEG_REACHED_EOI) break;
    }
    jpeg_start_output(&jpeg_, jpeg_.input_scan_number);
  }

  // Whether each component has had a scan, and in a progressive file, each coefficient its last bit.
  bool has_all_scans() const {
    for (int c = 0; c < jpeg_.num_components; ++c) {
      if (jpeg_.comp_info[c].quant_table == nullptr) return false;
      if (jpeg_.coef_bits != nullptr && std::ranges::count(jpeg_.coef_bits[c], 0) < DCTSIZE2) return false;
    }
    return true;
  }

  // libjpeg leaves by longjmp, which skips destructors, so `calls` must have no local that needs one.
  template <class Calls>
  void guard(const Calls& calls) {
    if (setjmp(exit_) != 0) throw_error();
    calls();
  }

  [[noreturn]] void throw_error() {
    if (jpeg_.input_scan_number > kMostScans) fail(printable(name_), "the JPEG has more than ", kMostScans, " scans");
    if (errors_.msg_code == JERR_OUT_OF_MEMORY) throw OutOfMemory("out of memory for decoding the JPEG");
    if (ran_out_) fail(printable(name_), "the JPEG is damaged: the file is cut short");
    char cause[JMSG_LENGTH_MAX];
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), cause);
    fail(printable(name_), "the JPEG is damaged, too large or of an unsupported kind: ", printable(cause));
  }

  static JpegDecoder& of(j_common_ptr jpeg) { return *static_cast<JpegDecoder*>(jpeg->client_data); }
  [[noreturn]] static void stop(j_common_ptr jpeg) { std::longjmp(of(jpeg).exit_, 1); }

  // A level below 0 is a warning. After all but these, libjpeg would make up missing pixels.
  static void on_message(j_common_ptr jpeg, int level) {
    constexpr int kHarmless[] = {JWRN_JPEG_EOF, JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM,
                                 JWRN_NOT_SEQUENTIAL};
    const int code = jpeg->err->msg_code;
    of(jpeg).ran_out_ |= code == JWRN_JPEG_EOF;
    if (level < 0 && std::ranges::count(kHarmless, code) == 0) stop(jpeg);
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
  bool ran_out_ = false;  // of bytes, whereupon libjpeg makes up an end marker
  std::jmp_buf exit_{};
};

}  // namespace

Picture decode_jpeg(std::string_view bytes, const std::string& name, int64_t max_pixels, int64_t short_side) {
  return JpegDecoder(name).decode(without_padding(bytes), max_pixels, short_side);
}

}  // namespace wick::data
