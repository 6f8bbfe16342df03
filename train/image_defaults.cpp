// The table of recipes for images, and the rules for the input's size and for augmentation.
#include "train/image_defaults.h"

#include <algorithm>
#include <cmath>

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::train {
namespace {

constexpr int64_t kFewImages = 1000;
// With more, a run has too few epochs to learn its images by heart, and augmentation would only slow it down.
constexpr int64_t kMostImagesToAugment = 10'000;
// From scratch, an input has at most this squared in pixels. A ResNet's has at least so many a side, to end in 2x2.
constexpr int64_t kSmallSide = 64;

struct Row {
  int64_t epochs;
  int64_t min_steps;
  int64_t batch;
  double lr;
};

// clang-format off
constexpr Row kRows[4][2] = {
  // epochs  min  batch  lr
  {{   20,   400,  16,  0.002},    // from scratch, on few images
   {    5,  1000,  64,  0.004}},   // on many
  {{    5,    40,  16,  0.001},    // pretrained, on few images, at a rate that the network may change
   {    2,   150,  32,  0.001}},   // on many
  {{   20,   200,  16,  0.005},    // the head alone, on few images
   {    5,   500,  64,  0.003}},   // on many
  {{    5,    40,  16,  0.002},    // LoRA, on few images
   {    2,   150,  32,  0.002}},   // on many
};
// clang-format on

data::ImageTransform transform_from_scratch(const ImageStore& images) {
  const auto height = static_cast<double>(images.median_height());
  const auto width = static_cast<double>(images.median_width());
  const double scale = std::min(1.0, kSmallSide / std::sqrt(height * width));
  return {.channels = images.has_colour() ? 3 : 1,
          .height = std::max<int64_t>(1, std::llround(scale * height)),
          .width = std::max<int64_t>(1, std::llround(scale * width)),
          .crop_mode = data::CropMode::kSquash,
          .mean = {0.5},
          .std = {0.5}};
}

// Blowing small images up to a ResNet's usual size would cost many times the work, and add no detail.
data::ImageTransform pretrained_transform(data::ImageTransform transform, const ImageStore& images) {
  const int64_t side = std::max({kSmallSide, images.median_height(), images.median_width()});
  if (side < std::min(transform.height, transform.width)) {
    transform.height = transform.width = side;
  }
  return transform;
}

}  // namespace

Plan default_image_plan(Tuning tuning, int64_t examples) {
  const Row& row = kRows[static_cast<size_t>(tuning)][examples < kFewImages ? 0 : 1];
  return {.examples = examples,
          .recipe = {.epochs = row.epochs,
                     .batch_size = row.batch,
                     .optimizer = "adamw",
                     .lr = row.lr,
                     .weight_decay = 0.05,
                     .schedule = "linear",
                     .warmup = 0.15},
          .min_steps = row.min_steps,
          // A few images left over would give batch norm poor statistics.
          .drop_last = tuning == Tuning::kFromScratch || tuning == Tuning::kAll};
}

int64_t side_to_keep(const data::ImageTransform* base, std::optional<int64_t> image_size) {
  const int64_t usual = base == nullptr ? kSmallSide : std::max(base->height, base->width);
  return image_size.value_or(usual) * 3 / 2;
}

data::ImageTransform choose_transform(const data::ImageTransform* base, std::optional<int64_t> image_size,
                                      const ImageStore& images) {
  data::ImageTransform transform =
      base == nullptr ? transform_from_scratch(images) : pretrained_transform(*base, images);
  if (image_size) transform.height = transform.width = *image_size;
  return transform;
}

// Without augmentation, a frozen backbone need see each image only once.
std::string default_augment(Tuning tuning, int64_t examples) {
  return tuning != Tuning::kHead && examples < kMostImagesToAugment ? "crop" : "none";
}

data::Augmentation augmentation_named(const std::string& name, const data::ImageTransform& transform) {
  if (name == "none") return {};
  if (name != "crop" && name != "crop-flip") {
    fail("fit_images", "there is no augmentation ", quote(name), ", only none, crop, crop-flip");
  }
  const bool flip = name == "crop-flip";
  // A resized crop keeps the proportions of what it shows. A model that sees its images squashed gets shifts instead.
  if (transform.crop_mode == data::CropMode::kCenter) return {.min_scale = 0.5, .flip = flip};
  return {.padding = std::min(transform.height, transform.width) / 12, .flip = flip};
}

}  // namespace wick::train
