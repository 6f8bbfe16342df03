// A network with its preprocessing and class names: images in, classes out, and a folder on disk.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "wick/data/image_dataset.h"
#include "wick/models/accuracy.h"
#include "wick/models/hub.h"
#include "wick/nn/module.h"

namespace wick::models {

/// All that config.json says about an image classifier.
struct ImageClassifierConfig {
  std::string architecture = "small_cnn";             ///< Or resnet18, resnet34, resnet50, resnet101 or resnet152.
  int64_t num_classes = 0;                            ///< The number of logits.
  std::vector<std::string> classes{};                 ///< A name for each class, or none at all.
  std::map<std::string, std::string> descriptions{};  ///< What to show in place of a name such as "n01440764".
  data::ImageTransform transform{};                   ///< What makes an image the network's input.
};

/// One class that an image may belong to.
struct ClassProbability {
  int64_t index = 0;       ///< Its place among the logits.
  double probability = 0;  ///< The softmax over all classes.
  std::string label;       ///< Its description or name. Empty if the model has none.
};

/// Sorts images into classes.
class ImageClassifier {
 public:
  /// An untrained model.
  explicit ImageClassifier(ImageClassifierConfig config);

  /// Reads config.json and model.safetensors, as save() or timm wrote them, from a folder or a Hugging Face id such as
  /// "timm/resnet18.a1_in1k". The network is in eval mode.
  static ImageClassifier load(const std::string& model, Device device = kCPU);
  static ImageClassifier load(hub::Repository& repository, Device device = kCPU);
  /// Writes those two files, each atomically, and makes the folder if it is missing.
  void save(const std::string& folder) const;

  /// Maps preprocessed images to logits. Its last layer is named "fc".
  nn::Layer& network() { return *network_; }
  const nn::Layer& network() const { return *network_; }
  /// What save() writes to config.json.
  const ImageClassifierConfig& config() const { return config_; }
  /// Gives each class a new name, and drops the descriptions. The present names in another order, in any letter case,
  /// are an error.
  void rename_classes(std::vector<std::string> classes);

  /// The `top` most likely classes of a uint8 image such as data::read_image() gives, the likeliest first.
  std::vector<ClassProbability> predict(const Tensor& image, int64_t top = 5);
  /// Compares the likeliest classes with the dataset's, which are matched with the model's by name. A model without
  /// names calls its classes "0", "1" and so on.
  Accuracy evaluate(const data::ImageDataset& dataset);

 private:
  Tensor infer(const Tensor& images);

  ImageClassifierConfig config_;
  std::unique_ptr<nn::Layer> network_;
};

}  // namespace wick::models
