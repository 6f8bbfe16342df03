// Image data sets that a network learns in a few steps: noisy stripes, whose direction is the class.
#pragma once

#include <png.h>

#include <random>

#include "runtime/fail.h"
#include "tests/support/temp_dir.h"

namespace wick::test {

struct Stripes {
  int height = 8;
  int width = 8;
  int channels = 1;
  unsigned seed = 0;

  // Class 0 runs across, and class 1 down.
  std::string pixels(int label, int number) const {
    std::mt19937 dice(seed * 1000 + number);
    const int thickness = std::max(1, height / 8);
    std::string bytes;
    for (int i = 0; i < height * width * channels; ++i) {
      const int position = label == 0 ? i / channels / width : i / channels % width;
      bytes += static_cast<char>((position / thickness + number) % 2 * 160 + dice() % 90);
    }
    return bytes;
  }

  // Writes `count` PNG files of one class, named 0.png, 1.png and so on, and makes the folder.
  void write_class(const std::string& folder, int label, int count) const {
    std::filesystem::create_directories(folder);
    for (int number = 0; number < count; ++number) {
      png_image image{.version = PNG_IMAGE_VERSION,
                      .width = static_cast<png_uint_32>(width),
                      .height = static_cast<png_uint_32>(height),
                      .format = channels == 1 ? PNG_FORMAT_GRAY : PNG_FORMAT_RGB};
      const std::string path = concat(folder, "/", number, ".png");
      if (png_image_write_to_file(&image, path.c_str(), 0, pixels(label, number).data(), 0, nullptr) == 0) {
        fail(path, "cannot write");
      }
    }
  }

  // Writes the folders "across" and "down", and gives their parent.
  std::string write_folder(const std::string& folder, int count_of_each) const {
    write_class(folder + "/across", 0, count_of_each);
    write_class(folder + "/down", 1, count_of_each);
    return folder;
  }

  // Writes a pair of IDX files of fewer than 256 grey images. With `mislabelled`, every label is the wrong one.
  void write_idx(const TempDir& folder, const std::string& part, int count, bool mislabelled = false) const {
    const auto word = [](int value) { return std::string(3, '\0') + static_cast<char>(value); };
    std::string images = std::string("\0\0\x08\x03", 4) + word(count) + word(height) + word(width);
    std::string labels = std::string("\0\0\x08\x01", 4) + word(count);
    for (int i = 0; i < count; ++i) {
      images += pixels(i % 2, i / 2);
      labels += static_cast<char>((i + (mislabelled ? 1 : 0)) % 2);
    }
    folder.write(part + "-images-idx3-ubyte", images);
    folder.write(part + "-labels-idx1-ubyte", labels);
  }
};

}  // namespace wick::test
