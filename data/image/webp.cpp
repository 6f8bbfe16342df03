// Decodes WebP through libwebp. Of an animation it takes the first frame, as Pillow does.
#include <webp/decode.h>
#include <webp/demux.h>

#include <memory>

#include "data/image/decoders.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

std::string_view find_exif(const WebPDemuxer* chunks) {
  WebPChunkIterator found;
  if (WebPDemuxGetChunk(chunks, "EXIF", 1, &found) == 0) return {};
  std::string_view exif(reinterpret_cast<const char*>(found.chunk.bytes), found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  if (exif.starts_with(kExifPrefix)) exif.remove_prefix(kExifPrefix.size());
  return exif;
}

}  // namespace

Picture decode_webp(std::string_view bytes, const std::string& name, int64_t max_pixels) {
  const auto require = [&](bool success) {
    if (!success) fail(printable(name), "the WebP is damaged or cut short");
  };
  const WebPData file{reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size()};
  int width = 0;
  int height = 0;
  require(WebPGetInfo(file.bytes, file.size, &width, &height) != 0);
  check_image_size(height, width, name, max_pixels);

  const std::unique_ptr<WebPAnimDecoder, void (*)(WebPAnimDecoder*)> decoder(WebPAnimDecoderNew(&file, nullptr),
                                                                             WebPAnimDecoderDelete);
  WebPAnimInfo canvas;
  uint8_t* rgba = nullptr;
  int time = 0;
  require(decoder != nullptr && WebPAnimDecoderGetInfo(decoder.get(), &canvas) != 0 &&
          WebPAnimDecoderGetNext(decoder.get(), &rgba, &time) != 0);
  const Bitmap frame{{rgba, [](uint8_t* /*the decoder's*/) {}},
                     canvas.canvas_height,
                     canvas.canvas_width,
                     4,
                     int64_t{4} * canvas.canvas_width};
  return {apply_exif(remove_alpha(frame, name), find_exif(WebPAnimDecoderGetDemuxer(decoder.get())))};
}

}  // namespace wick::data
