// Labelled images, from a folder per class or from IDX files. docs/data.md describes the layouts.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "wick/data/image_transform.h"
#include "wick/tensor.h"

namespace wick::data {

/// One example.
struct LabeledImage {
  Tensor image;       ///< uint8 [1 or 3, height, width]
  int64_t label = 0;  ///< An index into ImageDataset::classes().
};

/// A small copy of an image.
struct Thumbnail {
  Tensor image;        ///< uint8 [1 or 3, height, width]
  int64_t height = 0;  ///< Of the original. A JPEG's may be rounded up to a multiple of 2, 4 or 8.
  int64_t width = 0;   ///< Likewise.
};

/// Examples that are ready for a model.
struct ImageBatch {
  Tensor images;  ///< float32 [batch, channels, height, width], in the ChannelsLast format.
  Tensor labels;  ///< int64 [batch]

  /// A copy in page-locked memory, for LoaderOptions::pin_memory.
  ImageBatch pin_memory() const { return {images.pin_memory(), labels.pin_memory()}; }
};

/// Images with their classes, in a fixed order. It is cheap to copy, and several threads may read it at once. Image
/// files are decoded each time they are asked for.
class ImageDataset {
 public:
  /// Each folder in `folder` is a class, and has its images at any depth. Both are sorted by the bytes of their names.
  static ImageDataset from_folder(const std::string& folder);
  /// A pair of IDX files, plain or gzipped. The classes are named "0", "1" and so on, up to the highest label.
  static ImageDataset from_idx(const std::string& images_path, const std::string& labels_path);

  /// The number of examples, which from_folder() and from_idx() never leave at 0.
  int64_t size() const;
  /// One example at its full size. Throws if there is no such example, or its file is damaged.
  LabeledImage get(int64_t index) const;
  /// Its image as read_thumbnail() gives it.
  Thumbnail thumbnail(int64_t index, int64_t short_side) const;
  /// Preprocesses the listed examples, holding few at their full size at once. The random changes to each depend on
  /// `key` and its index alone, so give each epoch or step another key.
  ImageBatch batch(const std::vector<int64_t>& indices, const ImageTransform& transform,
                   const Augmentation& augmentation = {}, uint64_t key = 0) const;

  /// The folder, or the file of images.
  const std::string& path() const;
  /// The name of each label.
  const std::vector<std::string>& classes() const;
  /// The label of each example.
  const std::vector<int64_t>& labels() const;
  /// What the user should be told, such as which files were ignored.
  const std::vector<std::string>& notes() const;
  /// A hash of the labels and of the files' names and sizes, or of IDX pixels. Moving the data does not change it.
  uint64_t fingerprint() const;

  /// The listed examples, in that order, with the same classes.
  ImageDataset subset(const std::vector<int64_t>& indices) const;
  /// The same examples under the classes of a model or of another dataset. They are matched by name, but IDX
  /// labels that are not among the names keep their numbers. An example whose class is not in the list is an error.
  ImageDataset with_classes(std::vector<std::string> classes) const;

  // For wick's own readers: it is defined in no public header.
  struct State;

 private:
  explicit ImageDataset(State state);
  std::shared_ptr<const State> state_;
};

/// The parts of a data set. At least one is there, and all have the classes of the first.
struct ImageSplits {
  std::optional<ImageDataset> train{};  ///< From train/ or the IDX training files; or all, if there are no parts.
  std::optional<ImageDataset> dev{};    ///< From val/, valid/, validation/ or dev/.
  std::optional<ImageDataset> test{};   ///< From test/, or the IDX files named t10k or test.
  std::vector<std::string> notes{};     ///< What the user should be told, the notes of each part included.
};

/// Reads whichever layout `path` has: a folder per class, such folders under train/, val/ and test/, or IDX files under
/// their usual names. `path` may also be one IDX file of images, which lies beside its labels.
ImageSplits read_image_splits(const std::string& path);

/// Reads class names, one on each line, in the order of their labels.
std::vector<std::string> read_labels(const std::string& path);

}  // namespace wick::data
