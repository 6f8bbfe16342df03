// What image datasets do alike, whatever their source: batches, subsets and classes.
#include "wick/data/image_dataset.h"

#include <zlib.h>

#include <algorithm>
#include <exception>

#include "data/image/image_source.h"
#include "data/preprocessor.h"
#include "kernels/random/threefry.h"
#include "runtime/cpu_context.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/factories.h"

namespace wick::data {
namespace {

// Images that are already in memory are worth another thread from about 100 microseconds of work.
constexpr int64_t kValuesPerTask = 1 << 17;

int64_t number_of(const ImageDataset::State& state, int64_t index) {
  if (index < 0 || index >= std::ssize(state.labels)) {
    fail(printable(state.path), "there is no example ", index, " among ", state.labels.size());
  }
  return state.numbers.empty() ? index : state.numbers[index];
}

std::vector<int64_t> distinct(std::vector<int64_t> labels) {
  std::sort(labels.begin(), labels.end());
  labels.erase(std::unique(labels.begin(), labels.end()), labels.end());
  return labels;
}

// The place in `classes` of each class that has examples.
std::vector<int64_t> match_classes(const ImageDataset::State& state, const std::vector<std::string>& classes) {
  const std::vector<int64_t> used = distinct(state.labels);
  std::vector<int64_t> places(state.classes.size());
  std::vector<std::string> unknown;
  for (const int64_t label : used) {
    const std::string& name = state.classes[label];
    const auto found = std::find(classes.begin(), classes.end(), name);
    places[label] = found - classes.begin();
    if (found == classes.end()) {
      unknown.push_back(name);
    } else if (state.source->is_folder() && std::find(found + 1, classes.end(), name) != classes.end()) {
      fail(printable(state.path), "more than one class is named ", quote(name));
    }
  }
  if (unknown.empty()) return places;
  if (state.source->is_folder()) {
    fail(printable(state.path), "unknown ", unknown.size() == 1 ? "class " : "classes ", list_some(unknown),
         ": the classes are ", list_some(classes));
  }
  if (used.back() >= std::ssize(classes)) {
    fail(printable(state.path), "the labels go up to ", used.back(), ", but there are only ", classes.size(),
         " classes");
  }
  for (const int64_t label : used) places[label] = label;
  return places;
}

}  // namespace

uint32_t checksum_of(const void* bytes, size_t count, uint32_t previous) {
  return static_cast<uint32_t>(crc32_z(previous, static_cast<const Bytef*>(bytes), count));
}

std::string list_some(const std::vector<std::string>& names) { return join_some(names, quote); }

ImageDataset::ImageDataset(State state) : state_(std::make_shared<State>(std::move(state))) {}

int64_t ImageDataset::size() const { return std::ssize(state_->labels); }
const std::string& ImageDataset::path() const { return state_->path; }
const std::vector<std::string>& ImageDataset::classes() const { return state_->classes; }
const std::vector<int64_t>& ImageDataset::labels() const { return state_->labels; }
const std::vector<std::string>& ImageDataset::notes() const { return state_->notes; }

LabeledImage ImageDataset::get(int64_t index) const {
  const Bitmap image = state_->source->image(number_of(*state_, index));
  return {(state_->source->is_folder() ? image : image.clone()).tensor(), state_->labels[index]};
}

Thumbnail ImageDataset::thumbnail(int64_t index, int64_t short_side) const {
  const Picture picture = state_->source->reduced(number_of(*state_, index), short_side);
  const Bitmap small = shrink(picture.pixels, short_side);
  return {(state_->source->is_folder() ? small : small.clone()).tensor(), picture.pixels.height * picture.reduction,
          picture.pixels.width * picture.reduction};
}

ImageBatch ImageDataset::batch(const std::vector<int64_t>& indices, const ImageTransform& transform,
                               const Augmentation& augmentation, uint64_t key) const {
  const Preprocessor preprocessor(transform, augmentation);
  const int64_t count = std::ssize(indices);
  ImageBatch batch{
      empty({count, transform.channels, transform.height, transform.width}, {}, MemoryFormat::ChannelsLast),
      empty({count}, kInt64)};
  auto* images = batch.images.data_ptr<float>();
  auto* labels = batch.labels.data_ptr<int64_t>();
  const int64_t values = transform.channels * transform.height * transform.width;
  const int64_t grain = state_->source->is_folder() ? 1 : kernels::ceil_div(kValuesPerTask, values);

  std::vector<std::exception_ptr> errors(count);
  CpuContext().parallel_ranges(count, grain, [&](int64_t begin, int64_t end) {
    try {
      for (int64_t i = begin; i < end; ++i) {
        const Bitmap image = state_->source->image(number_of(*state_, indices[i]));
        preprocessor.run(image, kernels::random_bits(key, indices[i]), images + i * values);
        labels[i] = state_->labels[indices[i]];
      }
    } catch (...) {
      errors[begin] = std::current_exception();
    }
  });
  // The first in the batch, not the first in time, so that a run fails the same way each time.
  for (const std::exception_ptr& error : errors) {
    if (error) std::rethrow_exception(error);
  }
  return batch;
}

uint64_t ImageDataset::fingerprint() const {
  uint64_t hash = 0;
  for (const std::string& name : classes()) hash = kernels::random_bits(hash, checksum_of(name.data(), name.size()));
  for (int64_t i = 0; i < size(); ++i) {
    const auto label = static_cast<uint64_t>(labels()[i]);
    hash = kernels::random_bits(hash, label << 32 | state_->source->checksum(number_of(*state_, i)));
  }
  return hash;
}

ImageDataset ImageDataset::subset(const std::vector<int64_t>& indices) const {
  State part{.path = path(), .source = state_->source, .classes = classes(), .notes = notes()};
  for (const int64_t index : indices) {
    part.numbers.push_back(number_of(*state_, index));
    part.labels.push_back(labels()[index]);
  }
  return ImageDataset(std::move(part));
}

ImageDataset ImageDataset::with_classes(std::vector<std::string> classes) const {
  if (classes == state_->classes) return *this;
  const std::vector<int64_t> places = match_classes(*state_, classes);
  State state = *state_;
  for (int64_t& label : state.labels) label = places[label];
  state.classes = std::move(classes);
  return ImageDataset(std::move(state));
}

}  // namespace wick::data
