// Reads IDX files, and pairs images with their labels.
#include "data/image/idx.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>

#include "data/image/decoders.h"
#include "data/image/image_source.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr int64_t kBlockBytes = 1 << 20;
constexpr int64_t kHighestCompression = 1032;  // deflate's

// The bytes of a file, inflated on the way if it is gzipped.
class ByteStream {
 public:
  ByteStream(std::string_view bytes, const std::string& where)
      : rest_(bytes), where_(where), gzipped_(bytes.starts_with("\x1F\x8B")) {
    if (gzipped_ && inflateInit2(&zlib_, 16 + MAX_WBITS) != Z_OK) {
      throw OutOfMemory(concat(where, ": out of memory for inflating the file"));
    }
  }
  ~ByteStream() { inflateEnd(&zlib_); }
  ByteStream(const ByteStream&) = delete;
  ByteStream& operator=(const ByteStream&) = delete;

  // `count` bytes, or all that are left. A false count in a header takes no more memory than the file can fill.
  std::vector<uint8_t> read(int64_t count) {
    std::vector<uint8_t> bytes;
    bytes.reserve(std::min(count, std::ssize(rest_) * (gzipped_ ? kHighestCompression : 1)));
    for (int64_t size = 0; size < count;) {
      const int64_t wanted = std::min(count - size, kBlockBytes);
      bytes.resize(size + wanted);
      const int64_t got = gzipped_ ? inflate_into(&bytes[size], wanted) : copy_into(&bytes[size], wanted);
      bytes.resize(size += got);
      if (got < wanted) break;
    }
    return bytes;
  }

 private:
  int64_t copy_into(uint8_t* to, int64_t count) {
    const size_t copied = rest_.copy(reinterpret_cast<char*>(to), count);
    rest_.remove_prefix(copied);
    return static_cast<int64_t>(copied);
  }

  int64_t inflate_into(uint8_t* to, int64_t count) {
    zlib_.next_out = to;
    zlib_.avail_out = static_cast<uInt>(count);
    while (zlib_.avail_out > 0 && !ended_) {
      const auto offered = static_cast<uInt>(std::min(std::ssize(rest_), kBlockBytes));
      zlib_.next_in = reinterpret_cast<const Bytef*>(rest_.data());
      zlib_.avail_in = offered;
      const int status = inflate(&zlib_, Z_NO_FLUSH);
      rest_.remove_prefix(offered - zlib_.avail_in);
      if (status == Z_STREAM_END) {
        // As for gunzip, another member may follow, or zeros that pad the file.
        ended_ = rest_.find_first_not_of('\0') == std::string_view::npos;
        inflateReset(&zlib_);
      } else if (status != Z_OK) {
        fail(where_, "the gzip data is damaged: ", zlib_.msg != nullptr ? zlib_.msg : "the file is cut short");
      }
    }
    return count - zlib_.avail_out;
  }

  std::string_view rest_;
  const std::string& where_;
  bool gzipped_;
  bool ended_ = false;
  z_stream zlib_{};
};

class IdxSource final : public ImageSource {
 public:
  explicit IdxSource(IdxArray array) {
    const int64_t channels = array.sizes.size() == 4 ? array.sizes[3] : 1;
    height_ = array.sizes[1];
    const auto values = std::make_shared<std::vector<uint8_t>>(std::move(array.values));
    strip_ = {{values, values->data()}, array.sizes[0] * height_, array.sizes[2], channels, array.sizes[2] * channels};
  }

  Bitmap image(int64_t number) const override { return strip_.crop({number * height_, 0, height_, strip_.width}); }
  uint32_t checksum(int64_t number) const override {
    return checksum_of(strip_.row(number * height_), height_ * strip_.pitch);
  }
  bool is_folder() const override { return false; }

 private:
  Bitmap strip_;  // all the images, one below the other
  int64_t height_;
};

void check_pair(const std::vector<int64_t>& images, const std::string& images_path, const std::vector<int64_t>& labels,
                const std::string& labels_path) {
  if (images.size() < 3 || (images.size() == 4 && images[3] != 1 && images[3] != 3)) {
    fail(printable(images_path), "images are count x height x width, with 1 or 3 channels, but this file holds ",
         sizes_text(images), " values");
  }
  if (images[0] == 0) fail(printable(images_path), "the file holds no images");
  check_image_size(images[1], images[2], images_path, kMaxPixels);
  if (labels.size() != 1) {
    fail(printable(labels_path), "labels are one list, but this file holds ", sizes_text(labels), " values");
  }
  if (labels[0] != images[0]) {
    fail(printable(labels_path), "there are ", labels[0], " labels for the ", images[0], " images of ",
         printable(images_path));
  }
}

}  // namespace

IdxArray parse_idx(std::string_view bytes, const std::string& path) {
  const std::string where = printable(path);
  ByteStream stream(bytes, where);
  return read_idx([&](int64_t count) { return stream.read(count); }, path);
}

ImageDataset ImageDataset::from_idx(const std::string& images_path, const std::string& labels_path) {
  IdxArray images = parse_idx(read_file(images_path, kLargestIdxFile), images_path);
  const IdxArray labels = parse_idx(read_file(labels_path, kLargestIdxFile), labels_path);
  check_pair(images.sizes, images_path, labels.sizes, labels_path);
  State state{.path = images_path,
              .source = std::make_shared<IdxSource>(std::move(images)),
              .labels = {labels.values.begin(), labels.values.end()}};
  const int highest = *std::max_element(labels.values.begin(), labels.values.end());
  for (int label = 0; label <= highest; ++label) state.classes.push_back(concat(label));
  return ImageDataset(std::move(state));
}

}  // namespace wick::data
