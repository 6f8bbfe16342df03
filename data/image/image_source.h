// What an ImageDataset holds, for the readers that make one.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "data/image/decoders.h"
#include "wick/data/image_dataset.h"

namespace wick::data {

// Numbered images.
class ImageSource {
 public:
  virtual ~ImageSource() = default;
  // The pixels may be the source's own, so they are not to be changed.
  virtual Bitmap image(int64_t number) const = 0;
  // The same for an image that is to be shrunk, and so may come reduced.
  virtual Picture reduced(int64_t number, int64_t /*short_side*/) const { return {image(number)}; }
  // Cheap, and the same wherever the data lies.
  virtual uint32_t checksum(int64_t number) const = 0;
  // Whether image() is slow, and the classes have names of their own.
  virtual bool is_folder() const = 0;
};

struct ImageDataset::State {
  std::string path;
  std::shared_ptr<const ImageSource> source;
  std::vector<int64_t> labels;
  std::vector<std::string> classes;
  std::vector<std::string> notes;
  std::vector<int64_t> numbers;  // each example's in the source; empty if those are 0, 1, 2 and so on
};

uint32_t checksum_of(const void* bytes, size_t count, uint32_t previous = 0);

// `"a", "b", "c" and 7 more`.
std::string list_some(const std::vector<std::string>& names);

}  // namespace wick::data
