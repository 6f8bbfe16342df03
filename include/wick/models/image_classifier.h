// A network with its preprocessing and class names: images in, classes out, and a folder on disk.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "wick/data/image_dataset.h"
#include "wick/models/accuracy.h"
#include "wick/models/hub.h"
#include "wick/models/image_network.h"

namespace wick::models {

/// All that config.json says about an image classifier.
struct ImageClassifierConfig {
  std::string architecture = "small_cnn";             ///< The model_type of a row, such as resnet18 or vit.
  int64_t num_classes = 0;                            ///< The number of logits.
  std::vector<std::string> classes{};                 ///< A name for each class, or none at all.
  std::map<std::string, std::string> descriptions{};  ///< What to show for a name, or without names a number.
  data::ImageTransform transform{};                   ///< What makes an image the network's input.
  /// The file's other fields, which are for the architecture. With a "model_type", its layout is Transformers'.
  Json fields = Json::object({});
};

/// The options of ImageClassifier::load().
struct ImageModelOptions {
  /// The dtype of a ViT's matrices, as in WeightOptions. Convolutions are always float32.
  std::optional<WeightType> weights{};
  Device device{};  ///< It holds the weights and runs the model.
  /// New classes, if any: the model's head gives way to one for these, which is float32 and all zeros.
  std::vector<std::string> classes{};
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
  explicit ImageClassifier(const ImageClassifierConfig& config,
                           const Architectures& architectures = image_architectures());

  /// Reads a model as save(), timm or Transformers wrote it, from a folder or a Hugging Face id such as
  /// "timm/resnet18.a1_in1k". The network is in eval mode. timm's ImageNet-1k models, which have no class names, take
  /// their descriptions from the config of google/vit-base-patch16-224. For a folder that must be in the cache already.
  static ImageClassifier load(const std::string& model, Device device = kCPU);
  static ImageClassifier load(hub::Repository& repository, Device device = kCPU);
  static ImageClassifier load(const std::string& model, const ImageModelOptions& options,
                              const Architectures& architectures = image_architectures());
  static ImageClassifier load(hub::Repository& repository, const ImageModelOptions& options,
                              const Architectures& architectures = image_architectures());
  /// Writes the model in one step, in the layout that it came in, and makes the folder if it is missing.
  void save(const std::string& folder) const;
  /// The names of the files that save() writes.
  std::vector<std::string> files() const;

  /// Maps preprocessed images to logits.
  ImageNetwork& network() { return *network_; }
  const ImageNetwork& network() const { return *network_; }
  /// The path of its head among its modules, such as "fc".
  const std::string& head_name() const { return head_name_; }
  /// What save() writes to config.json.
  const ImageClassifierConfig& config() const { return config_; }
  /// Gives each class a new name, and drops the descriptions. The present names in another order, in any letter case,
  /// are an error.
  void rename_classes(std::vector<std::string> classes);
  /// Has images resized to another height and width. Throws unless the network takes any size.
  void resize_input(int64_t height, int64_t width);

  /// The `top` most likely classes of a uint8 image such as data::read_image() gives, the likeliest first.
  std::vector<ClassProbability> predict(const Tensor& image, int64_t top = 5);
  /// Compares the likeliest classes with the dataset's, which are matched with the model's by name. A model without
  /// names calls its classes "0", "1" and so on.
  Accuracy evaluate(const data::ImageDataset& dataset);

 private:
  ImageClassifier(ImageClassifierConfig config, const Architecture& row, const std::string& where,
                  const std::shared_ptr<formats::WeightSource>& source, const WeightOptions& options);
  void replace_head(const std::vector<std::string>& classes);
  Tensor infer(const Tensor& images);

  ImageClassifierConfig config_;
  std::string class_name_;
  std::unique_ptr<ImageNetwork> network_;
  std::set<std::string> transposed_;  // the weights that files hold so
  std::string head_name_;
};

}  // namespace wick::models
