// Gets images ready for training: holds out a dev set, checks every file, and keeps small copies in memory.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "data/image/bitmap.h"
#include "runtime/cgroup.h"
#include "wick/data/image_dataset.h"

namespace wick::train {

struct TrainAndDev {
  data::ImageDataset train;
  data::ImageDataset dev;
};

// Moves `share` of each class to the dev set: at least one image, but never the last. The labels alone decide which.
TrainAndDev hold_out(const data::ImageDataset& dataset, double share);
// The same, but a class with few images keeps them all for training, and is scored on some of those.
TrainAndDev hold_out_if_plenty(const data::ImageDataset& dataset, double share);

// Decoding a large photograph takes longer than learning from it, so each is shrunk once and kept while there is room.
class ImageStore {
 public:
  struct Options {
    int64_t short_side = 0;  // larger images are shrunk to it
    int64_t cache_bytes = 0;
    std::function<bool()> should_stop{};
    int64_t memory = usable_memory();  // that this store's process can have, of which it takes only a share
  };

  // Decodes every image. The error lists those that are damaged.
  ImageStore(data::ImageDataset dataset, const Options& options);

  // Of the images as they were before shrinking.
  int64_t median_height() const { return median_height_; }
  int64_t median_width() const { return median_width_; }
  bool has_colour() const { return has_colour_; }

  int64_t kept() const { return std::ssize(kept_); }
  // Frees the images that were kept. No batch may be loading.
  void forget() { kept_.clear(); }

  // Like ImageDataset::batch(), but from the shrunk images, whether or not they were kept.
  data::ImageBatch batch(const std::vector<int64_t>& indices, const data::ImageTransform& transform,
                         const data::Augmentation& augmentation, uint64_t key) const;

 private:
  void read_all(const Options& options, int decoders);

  data::ImageDataset dataset_;
  int64_t short_side_;
  std::vector<data::Bitmap> kept_;  // the first so many, for which there was room
  int64_t median_height_ = 0;
  int64_t median_width_ = 0;
  bool has_colour_ = false;
};

}  // namespace wick::train
