// Builds, loads, saves and runs an ImageClassifier.
#include "wick/models/image_classifier.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "data/text/unicode.h"
#include "formats/folder.h"
#include "models/batches.h"
#include "models/images/image_config.h"
#include "nn/inference.h"
#include "wick/models/resnet.h"
#include "wick/models/small_cnn.h"
#include "wick/safetensors.h"

namespace wick::models {
namespace {

// An evaluation batch has about this many pixels, so that its memory does not depend on the size of the images.
constexpr int64_t kBatchPixels = 1 << 18;
constexpr int64_t kLargestBatch = 128;

std::unique_ptr<nn::Layer> build_network(const ImageClassifierConfig& config) {
  check(config);
  const data::ImageTransform& input = config.transform;
  if (config.architecture == kSmallCnn) {
    return std::make_unique<SmallCnn>(SmallCnnOptions{config.num_classes, input.channels, input.height, input.width});
  }
  const int64_t depth = std::stoi(config.architecture.substr(std::string_view("resnet").size()));
  return std::make_unique<ResNet>(ResNetOptions{depth, config.num_classes, input.channels});
}

std::vector<std::string> numbers_as_names(int64_t count) {
  std::vector<std::string> names;
  names.reserve(count);
  for (int64_t index = 0; index < count; ++index) names.push_back(concat(index));
  return names;
}

// The right answer to each example, as one of the model's classes.
std::vector<int64_t> answers(const data::ImageDataset& dataset, const ImageClassifierConfig& config,
                             std::vector<std::string>& notes) {
  if (config.classes.empty()) {
    try {
      return dataset.with_classes(numbers_as_names(config.num_classes)).labels();
    } catch (const Error& error) {
      throw Error(concat(error.what(), "; the model has no class names, which --labels supplies"));
    }
  }
  const data::ImageDataset matched = dataset.with_classes(config.classes);
  const std::string& theirs = dataset.classes()[dataset.labels().front()];
  if (const std::string& ours = config.classes[matched.labels().front()]; ours != theirs) {
    notes.push_back(concat("the labels are numbers, so they count as positions among the model's classes: ",
                           printable(theirs), " is ", quote(ours)));
  }
  return matched.labels();
}

// A list that has the model's own names at other places would swap its classes. But lists for ImageNet disagree on a
// few names, such as which class is "crane", and numbers may just be counted from another start.
void check_not_reordered(const ImageClassifierConfig& config, const std::vector<std::string>& names) {
  std::multimap<std::string, size_t> places;
  std::vector<std::string> ours;
  std::vector<std::string> theirs;
  for (size_t i = 0; i < config.classes.size(); ++i) {
    places.emplace(ours.emplace_back(data::fold_name(config.classes[i])), i);
    theirs.push_back(data::fold_name(names[i]));
    const auto described = config.descriptions.find(config.classes[i]);
    if (described != config.descriptions.end()) places.emplace(data::fold_name(described->second), i);
  }
  std::string example;
  size_t moved_words = 0;
  for (size_t i = 0; i < theirs.size(); ++i) {
    if (names[i] == config.classes[i]) continue;
    const auto [first, last] = places.equal_range(theirs[i]);
    auto place = std::find_if(first, last, [&](const auto& entry) { return config.classes[entry.second] == names[i]; });
    if (place == last && std::none_of(first, last, [&](const auto& entry) { return entry.second == i; })) place = first;
    if (place == last) continue;
    if (theirs[i].find_first_not_of("0123456789") != std::string::npos) ++moved_words;
    if (example.empty()) {
      example = concat(quote(names[i]), " stands for class ", i, ", but is the model's class ", place->second);
    }
  }
  std::ranges::sort(ours);
  std::ranges::sort(theirs);
  if (!example.empty() && (ours == theirs || moved_words * 100 > names.size())) {
    fail("rename_classes", "these are the model's own names in another order: ", example);
  }
}

}  // namespace

ImageClassifier::ImageClassifier(ImageClassifierConfig config)
    : config_(std::move(config)), network_(build_network(config_)) {}

ImageClassifier ImageClassifier::load(const std::string& model, Device device) {
  hub::Repository repository(model);
  return load(repository, device);
}

ImageClassifier ImageClassifier::load(hub::Repository& repository, Device device) {
  check_available(device);
  if (repository.is_local()) check_model_folder(repository.folder());
  // The config comes first, so that no weights are downloaded for a model that cannot be run.
  const std::string config_path = repository.file(kConfigFile);
  ImageClassifierConfig config = read_image_config(config_path);
  const std::string weights_path = repository.file(kWeightsFile);
  const safetensors::Reader weights(weights_path);

  // A wrong number of classes is caught before a head of that size is made.
  const auto head = weights.entries().find("fc.weight");
  const Shape head_shape = head == weights.entries().end() ? Shape() : head->second.info.shape;
  if (head_shape.size() != 2 || head_shape[0] != config.num_classes) {
    fail(printable(weights_path), "it has no \"fc.weight\" for the ", config.num_classes, " classes of ", kConfigFile);
  }
  ImageClassifier model(std::move(config));
  load_weights(model.network(), weights);
  model.network().to(device);
  model.network().eval();
  return model;
}

void ImageClassifier::save(const std::string& folder) const {
  write_model(folder, network_->state_dict(false), to_json(config_));
}

void ImageClassifier::rename_classes(std::vector<std::string> classes) {
  if (std::ssize(classes) != config_.num_classes) {
    fail("rename_classes", "there are ", classes.size(), " names, but the model has ", config_.num_classes, " classes");
  }
  check_not_reordered(config_, classes);
  config_.classes = std::move(classes);
  config_.descriptions.clear();
}

Tensor ImageClassifier::infer(const Tensor& images) {
  const nn::Inference inference;
  return network_->forward(images.to(network_->parameters().front().options().requires_grad(false)));
}

std::vector<ClassProbability> ImageClassifier::predict(const Tensor& image, int64_t top) {
  if (top < 1) fail("predict", "top must be at least 1, not ", top);
  const Tensor logits = infer(data::preprocess(image, config_.transform).unsqueeze(0))[0].to(kFloat32);
  // The logits give the order, since small probabilities may all be rounded to zero.
  const std::vector<int64_t> order = argsort(logits, 0, true).to_vector<int64_t>();
  const std::vector<double> probabilities = softmax(logits, 0).to_vector<double>();
  std::vector<ClassProbability> likeliest;
  for (int64_t rank = 0; rank < std::min(top, config_.num_classes); ++rank) {
    const int64_t index = order[rank];
    const std::string name = config_.classes.empty() ? "" : config_.classes[index];
    const auto described = config_.descriptions.find(name);
    likeliest.push_back(
        {index, probabilities[index], described == config_.descriptions.end() ? name : described->second});
  }
  return likeliest;
}

Accuracy ImageClassifier::evaluate(const data::ImageDataset& dataset) {
  if (dataset.size() == 0) fail("evaluate", "there are no images");
  Accuracy accuracy{.examples = dataset.size()};
  const std::vector<int64_t> expected = answers(dataset, config_, accuracy.notes);
  const data::ImageTransform& transform = config_.transform;
  const int64_t batch_size = std::clamp<int64_t>(kBatchPixels / (transform.height * transform.width), 1, kLargestBatch);
  in_batches(dataset.size(), batch_size, [&](int64_t first, int64_t size) {
    std::vector<int64_t> indices(size);
    std::iota(indices.begin(), indices.end(), first);
    const std::vector<int64_t> predicted =
        infer(dataset.batch(indices, transform).images).argmax(1).to_vector<int64_t>();
    for (size_t i = 0; i < indices.size(); ++i) accuracy.correct += predicted[i] == expected[indices[i]] ? 1 : 0;
  });
  return accuracy;
}

}  // namespace wick::models
