// The C API's image files.
#include "wick/data/image.h"

#include "bindings/c/call.h"

using namespace wick;
using namespace wick::c;

wick_status wick_image_read(const char* path, wick_tensor** image) {
  return call([&] {
    wick_tensor*& made = result(image, "image");
    made = new wick_tensor{data::read_image(given(path, "path"))};
  });
}

wick_status wick_image_decode(const void* bytes, size_t count, wick_tensor** image) {
  return call([&] {
    wick_tensor*& made = result(image, "image");
    made = new wick_tensor{data::decode_image({static_cast<const char*>(given(bytes, "bytes")), count})};
  });
}

wick_status wick_image_read_thumbnail(const char* path, int64_t short_side, wick_tensor** image) {
  return call([&] {
    wick_tensor*& made = result(image, "image");
    made = new wick_tensor{data::read_thumbnail(given(path, "path"), short_side)};
  });
}
