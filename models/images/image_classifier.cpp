// Builds, loads, saves and runs an ImageClassifier.
#include "wick/models/image_classifier.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "data/text/unicode.h"
#include "formats/folder.h"
#include "formats/origin.h"
#include "models/batches.h"
#include "models/build.h"
#include "models/images/image_config.h"
#include "models/images/imagenet.h"
#include "models/stored_weights.h"
#include "nn/inference.h"
#include "runtime/file.h"
#include "wick/nn/compact.h"

namespace wick::models {
namespace {

const Architecture& row_for(const ImageClassifierConfig& config, const Architectures& rows) {
  return architecture_for(fields_for_row(config, "ImageClassifier"), rows, Task::kClassifyImages);
}

// It may lie below a body whose name the checkpoint leaves out.
bool has_head(const formats::WeightSource& source, const std::string& name) {
  return source.has(name) || source.has(name.substr(name.find('.') + 1));
}

void check_held_as(const nn::Module& network, WeightType type, const std::string& architecture) {
  const auto is_so = [type](const Tensor& weight) {
    return weight.dtype() == (type.is_quantized() ? kUInt8 : type.dtype);
  };
  if (std::ranges::none_of(network.parameters(), is_so))
    fail(printable(architecture), "this architecture cannot hold its weights as ", type);
}

// [classes, features] for a linear layer, however it holds its matrix.
Shape sizes_of(const nn::Module& head) {
  if (const auto* frozen = dynamic_cast<const nn::CompactLinear*>(&head)) return frozen->weight.sizes();
  const std::vector<Tensor> parameters = head.parameters();
  return parameters.empty() ? Shape() : parameters[0].sizes();
}

void check_distinct(std::vector<std::string> names) {
  std::ranges::sort(names);
  if (const auto twice = std::ranges::adjacent_find(names); twice != names.end())
    fail("classes", "more than one is named ", quote(*twice));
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

ImageClassifier::ImageClassifier(const ImageClassifierConfig& config, const Architectures& architectures)
    : ImageClassifier(config, row_for(config, architectures), "ImageClassifier", nullptr, {}) {}

ImageClassifier::ImageClassifier(ImageClassifierConfig config, const Architecture& row, const std::string& where,
                                 const std::shared_ptr<formats::WeightSource>& source, const WeightOptions& options)
    : config_(std::move(config)), class_name_(row.class_name) {
  check(config_);
  Built built = build(row, fields_for_row(config_, where), source, options);
  const auto* network = dynamic_cast<const ImageNetwork*>(built.network.get());
  if (network == nullptr || !network->head) fail(row.model_type, "an ImageNetwork must fill in its head");
  network_.reset(static_cast<ImageNetwork*>(built.network.release()));
  transposed_ = std::move(built.transposed);
  for (const auto& [name, module] : network_->named_modules()) {
    if (module == &*network_->head) head_name_ = name;
  }
  const Shape sizes = sizes_of(*network_->head);
  if (head_name_.empty() || sizes.size() != 2 || sizes[0] != config_.num_classes)
    fail(row.model_type, "the head must be a linear layer of its own Scope, for ", config_.num_classes, " classes");
}

ImageClassifier ImageClassifier::load(const std::string& model, Device device) {
  return load(model, ImageModelOptions{.device = device});
}

ImageClassifier ImageClassifier::load(hub::Repository& repository, Device device) {
  return load(repository, ImageModelOptions{.device = device});
}

ImageClassifier ImageClassifier::load(const std::string& model, const ImageModelOptions& options,
                                      const Architectures& architectures) {
  hub::Repository repository(model);
  return load(repository, options, architectures);
}

ImageClassifier ImageClassifier::load(hub::Repository& repository, const ImageModelOptions& options,
                                      const Architectures& architectures) {
  check_available(options.device);
  check_distinct(options.classes);
  return read_one_version(repository, [&] {
    // The config comes first, so that no weights are downloaded for an architecture that wick lacks.
    const Json file = read_model_config(repository);
    check_format(file);
    const Architecture& row = architecture_for(file, architectures, Task::kClassifyImages);
    ImageClassifierConfig config = read_image_config(file, repository);
    const std::shared_ptr<formats::WeightSource> source = formats::open_safetensors(repository);

    ImageClassifier model(std::move(config), row, file.where(), source, {options.weights, options.device});
    check_finite(model.network(), *source);
    if (options.weights) check_held_as(model.network(), *options.weights, model.config_.architecture);
    if (!options.classes.empty()) {
      model.replace_head(options.classes);
    } else if (!has_head(*source, model.head_name_)) {
      fail(file.where(), "the model has no head, so it can only be trained on new classes");
    } else if (model.config_.classes.empty() && model.config_.descriptions.empty() && is_for_imagenet(file)) {
      model.config_.descriptions = imagenet_descriptions(repository);
    }
    return model;
  });
}

// It starts at zero, so that the first gradients, which know nothing yet, do not reach the pretrained layers.
void ImageClassifier::replace_head(const std::vector<std::string>& classes) {
  config_.num_classes = std::ssize(classes);
  config_.classes = classes;
  config_.descriptions.clear();
  check(config_);
  const Device device = network_->head->parameters().front().device();
  const Tensor weight = zeros({config_.num_classes, sizes_of(*network_->head)[1]}, device);
  network_->replace_submodule(head_name_, std::make_shared<nn::Linear>(weight, zeros(config_.num_classes, device)));
}

void ImageClassifier::save(const std::string& folder) const {
  const NamedTensors weights = stored_weights(*network_, transposed_);
  if (!has_transformers_layout(config_)) return write_model(folder, weights, timm_config(config_));
  write_model_files(folder, [&](const std::string& staging) {
    write_model(staging, weights, transformers_config(config_, class_name_));
    write_file(path_in(staging, kPreprocessorFile), preprocessor_config(config_.transform).indented());
  });
}

std::vector<std::string> ImageClassifier::files() const {
  if (has_transformers_layout(config_)) return {kConfigFile, kWeightsFile, kPreprocessorFile};
  return {kConfigFile, kWeightsFile};
}

void ImageClassifier::resize_input(int64_t height, int64_t width) {
  data::ImageTransform resized = config_.transform;
  resized.height = height;
  resized.width = width;
  resized.check();
  if (resized != config_.transform && !network_->takes_any_size)
    fail("resize_input", "a trained ", printable(config_.architecture), " keeps the size of its input");
  config_.transform = resized;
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
  // The last parameter is a bias, which has the dtype of the arithmetic however the matrices are held. A head of blocks
  // may have none.
  const Tensor last = network_->parameters().back();
  return network_->forward(
      images.to(TensorOptions(last.device()).dtype(last.is_floating_point() ? last.dtype() : kFloat32)));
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
    const auto described = config_.descriptions.find(config_.classes.empty() ? concat(index) : name);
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
  int64_t reduced = 0;
  in_batches(dataset.size(), inference_batch(transform), [&](int64_t first, int64_t size) {
    std::vector<int64_t> indices(size);
    std::iota(indices.begin(), indices.end(), first);
    Tensor images;
    bool is_reduced = false;
    try {
      images = dataset.batch(indices, transform).images;
    } catch (const OutOfMemory&) {
      if (size > 1) throw;
      // A photograph can take more memory than the model. This is the size at which training reads it.
      const int64_t side = std::max(transform.height, transform.width) * 3 / 2;
      images = data::preprocess(dataset.thumbnail(first, side).image, transform).unsqueeze(0);
      is_reduced = true;
    }
    const std::vector<int64_t> predicted = infer(images).argmax(1).to_vector<int64_t>();
    for (size_t i = 0; i < indices.size(); ++i) accuracy.correct += predicted[i] == expected[indices[i]] ? 1 : 0;
    reduced += is_reduced ? 1 : 0;
  });
  if (reduced > 0)
    accuracy.notes.push_back(
        concat("to fit in memory, ", reduced, " of the images had to be decoded at a smaller size"));
  return accuracy;
}

}  // namespace wick::models
