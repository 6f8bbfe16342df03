// Splits, checks, shrinks and batches the images of a run.
#include "train/image_store.h"

#include <algorithm>
#include <cmath>

#include "data/preprocessor.h"
#include "kernels/random/threefry.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/data/loader.h"
#include "wick/factories.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::train {
namespace {

// It is not the run's seed, so that runs with different seeds are scored on the same images.
constexpr uint64_t kHoldOutSeed = 0;
constexpr size_t kMostErrorsShown = 10;
constexpr int kMostDecoders = 8;  // each holds one image at its full size
constexpr int64_t kMemoryPerDecoder = int64_t{256} << 20;
constexpr int64_t kImagesPerJob = 8;
// A class has no image to spare if it has fewer than the first of these, or than the second in a small data set.
constexpr int64_t kTinyClass = 10;
constexpr int64_t kSmallClass = 100;
constexpr int64_t kSmallDataset = 1000;

struct Decoded {
  data::Bitmap shrunk{};
  int64_t height = 0;  // before shrinking
  int64_t width = 0;
  std::string error{};
};

Decoded decode(const data::ImageDataset& dataset, int64_t index, int64_t short_side) {
  const data::Thumbnail small = dataset.thumbnail(index, short_side);
  return {data::Bitmap::from_tensor(small.image, "fit_images").clone(), small.height, small.width};
}

// A dataset for the loader, whose workers so decode several images at once.
struct Decoder {
  data::ImageDataset dataset;
  int64_t short_side;

  int64_t size() const { return dataset.size(); }
  Decoded get(int64_t index) const {
    try {
      return decode(dataset, index, short_side);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      return {.error = error.what()};
    }
  }
};

void check_none_damaged(const std::string& path, const std::vector<std::string>& errors) {
  if (errors.empty()) return;
  if (errors.size() == 1) throw Error(errors.front());
  std::string lines;
  for (size_t i = 0; i < std::min(errors.size(), kMostErrorsShown); ++i) lines += "\n  " + errors[i];
  if (errors.size() > kMostErrorsShown) lines += concat("\n  and ", errors.size() - kMostErrorsShown, " more");
  fail(printable(path), errors.size(), " images cannot be read:", lines);
}

int64_t median(std::vector<int64_t> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// A class of fewer than `plenty` images gives none away.
TrainAndDev split(const data::ImageDataset& dataset, double share, int64_t plenty) {
  const std::vector<int64_t>& labels = dataset.labels();
  std::vector<int64_t> counts(dataset.classes().size());
  for (const int64_t label : labels) ++counts[label];
  std::vector<int64_t> wanted = counts;
  for (int64_t& count : wanted) {
    const int64_t part = std::llround(share * static_cast<double>(count));
    count = count < plenty ? kTinyClass : count < 2 ? 0 : std::clamp<int64_t>(part, 1, count - 1);
  }
  std::vector<int64_t> train;
  std::vector<int64_t> dev;
  for (const int64_t index : Generator(kHoldOutSeed).permutation(dataset.size())) {
    const bool is_scored = wanted[labels[index]]-- > 0;
    if (is_scored) dev.push_back(index);
    if (!is_scored || counts[labels[index]] < plenty) train.push_back(index);
  }
  if (dev.empty()) fail(printable(dataset.path()), "no class has two images, so none can be held out for a dev set");
  std::sort(train.begin(), train.end());
  std::sort(dev.begin(), dev.end());
  return {dataset.subset(train), dataset.subset(dev)};
}

}  // namespace

TrainAndDev hold_out(const data::ImageDataset& dataset, double share) {
  if (!(share > 0 && share < 1)) fail("fit_images", "holdout must be above 0 and below 1, not ", share);
  return split(dataset, share, 0);
}

TrainAndDev hold_out_if_plenty(const data::ImageDataset& dataset, double share) {
  return split(dataset, share, dataset.size() < kSmallDataset ? kSmallClass : kTinyClass);
}

ImageStore::ImageStore(data::ImageDataset dataset, const Options& options)
    : dataset_(std::move(dataset)), short_side_(options.short_side) {
  if (dataset_.size() == 0) fail(printable(dataset_.path()), "there are no images");
  try {
    const auto affordable = static_cast<int>(std::min<int64_t>(options.memory / kMemoryPerDecoder, kMostDecoders));
    read_all(options, std::min(get_num_threads(), affordable));
  } catch (const OutOfMemory&) {
    // There may still be room for one large photograph at a time.
    forget();
    read_all({short_side_, 0, options.should_stop}, 0);
  }
}

void ImageStore::read_all(const Options& options, int decoders) {
  data::DataLoader jobs(Decoder{dataset_, short_side_}, [](std::vector<Decoded> images) { return images; },
                        {.batch_size = kImagesPerJob, .num_workers = decoders});
  std::vector<std::string> errors;
  std::vector<int64_t> heights;
  std::vector<int64_t> widths;
  int64_t room = std::min(options.cache_bytes, options.memory / 4);
  for (const std::vector<Decoded>& job : jobs) {
    if (options.should_stop && options.should_stop()) fail("fit_images", "interrupted while reading the images");
    for (const Decoded& decoded : job) {
      if (!decoded.error.empty()) {
        errors.push_back(decoded.error);
        continue;
      }
      heights.push_back(decoded.height);
      widths.push_back(decoded.width);
      has_colour_ |= decoded.shrunk.channels > 1;
      room -= decoded.shrunk.height * decoded.shrunk.pitch;
      if (room >= 0) kept_.push_back(decoded.shrunk);
    }
  }
  check_none_damaged(dataset_.path(), errors);
  median_height_ = median(std::move(heights));
  median_width_ = median(std::move(widths));
}

data::ImageBatch ImageStore::batch(const std::vector<int64_t>& indices, const data::ImageTransform& transform,
                                   const data::Augmentation& augmentation, uint64_t key) const {
  const data::Preprocessor preprocessor(transform, augmentation);
  const int64_t count = std::ssize(indices);
  const Tensor images =
      empty({count, transform.channels, transform.height, transform.width}, {}, MemoryFormat::ChannelsLast);
  std::vector<int64_t> labels;
  for (auto* out = images.data_ptr<float>(); const int64_t index : indices) {
    const data::Bitmap image = index < std::ssize(kept_) ? kept_[index] : decode(dataset_, index, short_side_).shrunk;
    preprocessor.run(image, kernels::random_bits(key, index), out);
    out += images.numel() / count;
    labels.push_back(dataset_.labels()[index]);
  }
  return {images, tensor(labels)};
}

}  // namespace wick::train
