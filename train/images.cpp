// Image classification as a task for the training loop.
#include "wick/train/images.h"

#include <filesystem>
#include <numeric>
#include <set>
#include <utility>

#include "data/image/image_source.h"
#include "formats/folder.h"
#include "models/batches.h"
#include "models/build.h"
#include "models/images/image_config.h"
#include "runtime/autograd/recomputation.h"
#include "train/budget.h"
#include "train/image_defaults.h"
#include "train/image_tuner.h"
#include "train/old_model.h"
#include "train/settings.h"
#include "wick/system.h"

namespace wick::train {
namespace {

constexpr double kDefaultHoldout = 0.1;
constexpr const char* kIfPlenty = "0.1 of large classes";  // the setting, where that makes a difference
constexpr int64_t kLargestImageSize = 4096;

// Resuming compares this text with the one in checkpoint.json, so its wording is part of that format.
std::string fingerprint(const data::ImageDataset& dataset) {
  return concat(dataset.size(), " images of ", data::list_some(dataset.classes()), " with fingerprint ",
                dataset.fingerprint());
}

std::vector<int64_t> numbers(int64_t first, int64_t count) {
  std::vector<int64_t> all(count);
  std::iota(all.begin(), all.end(), first);
  return all;
}

// False only for a config that can be read, and that names none of these.
bool has_row(const std::string& folder, const models::Architectures& rows) {
  std::optional<Json> config;
  try {
    config = Json::read(path_in(folder, kConfigFile));
    models::architecture_for(*config, rows, models::Task::kClassifyImages);
    return true;
  } catch (const Error&) {
    return !config;
  }
}

class ImageTask final : public Task {
 public:
  ImageTask(const data::ImageDataset& train, const std::optional<data::ImageDataset>& dev, const FitOptions& fit,
            ImageOptions options)
      : fit_(fit), options_(std::move(options)), train_(train) {
    if (std::set(train.labels().begin(), train.labels().end()).size() < 2) {
      fail(printable(train.path()), "there must be images of at least two classes to tell apart");
    }
    if (dev) dev_ = dev->with_classes(train.classes());
  }

  Plan plan(const Settings& resumed) override {
    Settings settings = {{"task", "images"}, {"train_data", fingerprint(train_)}};
    choose_dev(resumed, settings);
    load_base(resumed, settings);
    tuner_.emplace(options_, model_ ? &*model_ : nullptr, fit_, resumed, settings);
    read_images(resumed, settings);
    const Tuning tuning = tuner_->tuning();
    const std::string augment = first_of(options_.augment, resumed, "augment", default_augment(tuning, train_.size()));
    augmentation_ = augmentation_named(augment, transform_);
    settings["augment"] = augment;
    if (options_.augment && augment != "none" && augmentation_.padding == 0 &&
        transform_.crop_mode != data::CropMode::kCenter)
      note("cropping has no effect on inputs this small");
    keeps_features_ = tuning == Tuning::kHead && augment == "none" &&
                      (train_.size() + dev_->size()) * tuner_->feature_bytes() <= cache_bytes_;
    note("training ", tuner_->description(), " on ", train_.size(), " images of ", train_.classes().size(),
         " classes (", data::list_some(train_.classes()), "), as ", settings["input"],
         " inputs with augmentation: ", augment);

    Plan plan = default_image_plan(tuning, train_.size());
    if (tuning == Tuning::kAll) plan.recipe.lr = model_->network().learning_rate;
    plan.settings = std::move(settings);
    plan.model_files = model_ ? model_->files() : std::vector<std::string>{kConfigFile, kWeightsFile};
    plan.score_name = "accuracy";
    return plan;
  }

  nn::Module& build_model(Device device) override {
    if (!model_) {
      model_.emplace(models::ImageClassifierConfig{
          .num_classes = std::ssize(train_.classes()), .classes = train_.classes(), .transform = transform_});
      model_->network().to(device);
    }
    nn::Module& trained = tuner_->begin(*model_);
    if (keeps_features_) {
      if (memory_limit() != 0) images_->forget();
      features_ = features_of(train_.size(), [&](const auto& some) { return images_->batch(some, transform_, {}, 0); });
      images_->forget();
      dev_features_ = features_of(dev_->size(), [&](const auto& some) { return dev_batch(some); });
    }
    return trained;
  }

  Batch load(const std::vector<int64_t>& examples, uint64_t key) override {
    if (keeps_features_)
      return {.count = std::ssize(examples), .loss = [this, examples] { return head_loss(examples); }};
    data::ImageBatch batch = images_->batch(examples, transform_, augmentation_, key);
    if (fit_.device.is_cuda()) batch = batch.pin_memory();
    return {.count = std::ssize(examples), .loss = [this, batch] { return loss(batch); }};
  }

  double evaluate() override {
    has_scored_ = true;
    models::ImageNetwork& network = model_->network();
    int64_t correct = 0;
    models::in_batches(dev_->size(), models::inference_batch(transform_), [&](int64_t first, int64_t size) {
      const Tensor logits = keeps_features_ ? network.head(dev_features_.narrow(0, first, size).to(fit_.device))
                                            : network(dev_batch(numbers(first, size)).images.to(fit_.device));
      const std::vector<int64_t> predicted = logits.argmax(1).to_vector<int64_t>();
      for (int64_t i = 0; i < size; ++i) correct += predicted[i] == dev_->labels()[first + i] ? 1 : 0;
    });
    return static_cast<double>(correct) / static_cast<double>(dev_->size());
  }

  // Clearly better than always naming the most common class.
  std::optional<double> passing_score() override {
    std::vector<int64_t> counts(dev_->classes().size());
    for (const int64_t label : dev_->labels()) ++counts[label];
    const double chance = static_cast<double>(std::ranges::max(counts)) / static_cast<double>(dev_->size());
    return chance + std::min(chance, 1 - chance) / 4;
  }

  bool is_worth_keeping(const std::string& folder) override {
    models::Architectures rows = options_.architectures;
    for (const models::Architecture& row : models::image_architectures()) rows.push_back(row);
    // One of an architecture that this program lacks cannot be scored, and is not therefore damaged.
    if (!has_row(folder, rows)) return true;
    return may_pass([&] { return models::ImageClassifier::load(folder, {}, rows); },
                    [&](models::ImageClassifier& old) { return old.evaluate(*dev_).value() >= passing_score(); });
  }

  void save_model(const std::string& folder) override { tuner_->save(folder); }

  // The decoded images are in the CPU's memory, so they are no use to a GPU that is short of its own.
  std::string economize() override {
    if (keeps_features_) return {};
    if (tuner_->tuning() != Tuning::kHead && !std::exchange(checkpointing_, true)) return kCheckpointing;
    if (fit_.device.is_cuda() || std::exchange(forgot_images_, true)) return {};
    images_->forget();
    return "images are decoded again for each batch";
  }

  // Whether it trains all layers of a pretrained model only for want of other orders, and has saved no result.
  bool may_freeze() const { return tuner_ && tuner_->is_default() && !has_scored_; }

 private:
  template <class... Parts>
  void note(const Parts&... parts) const {
    if (fit_.on_note) fit_.on_note(concat(parts...));
  }

  void choose_dev(const Settings& resumed, Settings& settings) {
    if (dev_) {
      if (options_.holdout) fail(printable(dev_->path()), "this is the dev set, so there is no use for --holdout");
      settings["dev_data"] = fingerprint(*dev_);
      note("the ", dev_->size(), " images of ", printable(dev_->path()), " choose the best model");
      return;
    }
    const bool by_default = !options_.holdout && (!resumed.contains("holdout") || resumed.at("holdout") == kIfPlenty);
    const double share = by_default ? kDefaultHoldout : first_of(options_.holdout, resumed, "holdout", 0.0);
    const TrainAndDev parts = by_default ? hold_out_if_plenty(train_, share) : hold_out(train_, share);
    const int64_t held = train_.size() - parts.train.size();
    settings["holdout"] = held == parts.dev.size() ? concat(share) : kIfPlenty;
    if (held > 0) {
      note("there is no dev set, so ", held, " of the ", train_.size(),
           " training images are held out to choose the best model: a share of ", share, " of each class");
    }
    if (held < parts.dev.size()) {
      note(held == 0 ? "all" : "some", " classes have too few images to hold any out, so ", parts.dev.size() - held,
           " of the images that are scored are trained on too; --dev or --holdout gives a fair score");
    }
    train_ = parts.train;
    dev_ = parts.dev;
  }

  void load_base(const Settings& resumed, Settings& settings) {
    const std::optional name = options_.model ? options_.model : read_setting<std::string>(resumed, "model");
    if (!name) return;
    settings["model"] = *name;
    hub::Repository repository(*name, options_.hub);
    if (std::error_code unknown; std::filesystem::equivalent(repository.folder(), fit_.out, unknown)) {
      fail(printable(fit_.out), "the run starts from the model in this folder, so it needs another for its own");
    }
    model_ =
        models::ImageClassifier::load(repository, {kFloat32, fit_.device, train_.classes()}, options_.architectures);
  }

  void read_images(const Settings& resumed, Settings& settings) {
    const std::optional size = options_.image_size ? options_.image_size : read_setting<int64_t>(resumed, "image_size");
    if (size) {
      check_image_size(*size);
      settings["image_size"] = concat(*size);
    }
    const data::ImageTransform* base = model_ ? &model_->config().transform : nullptr;
    const int64_t side = side_to_keep(base, size);
    const int64_t memory = usable_memory() / (fit_.group ? fit_.group->size() : 1);  // ranks may share a container
    const int64_t room = memory_limit() == 0 ? memory : std::min(memory, memory_limit() - memory_stats().allocated);
    cache_bytes_ = std::min(options_.cache_bytes, room / 4);
    images_.emplace(train_, ImageStore::Options{side, cache_bytes_, fit_.should_stop, memory});
    dev_images_.emplace(*dev_, ImageStore::Options{side, 0, fit_.should_stop, memory});
    transform_ = model_ && !model_->network().takes_any_size ? *base : choose_transform(base, size, *images_);
    if (model_) model_->resize_input(transform_.height, transform_.width);
    settings["input"] = concat(transform_.channels, "x", transform_.height, "x", transform_.width);
  }

  void check_image_size(int64_t size) const {
    if (size < 1 || size > kLargestImageSize) {
      fail("fit_images", "image_size must be from 1 to ", kLargestImageSize, ", not ", size);
    }
    if (model_ && !model_->network().takes_any_size) {
      fail("fit_images", "a trained ", printable(model_->config().architecture),
           " keeps the size of its input, so there is no use for --image-size");
    }
  }

  // Just as `wick eval` reads them, but under a memory limit as thumbnails: a whole photograph may not fit.
  data::ImageBatch dev_batch(const std::vector<int64_t>& examples) const {
    return memory_limit() == 0 ? dev_->batch(examples, transform_) : dev_images_->batch(examples, transform_, {}, 0);
  }

  // What the frozen backbone makes of so many examples, on the CPU.
  Tensor features_of(int64_t count, const std::function<data::ImageBatch(const std::vector<int64_t>&)>& batch_of) {
    const Tensor all = empty({count, tuner_->feature_bytes() / element_size(kFloat32)});
    models::in_batches(count, models::inference_batch(transform_), [&](int64_t first, int64_t size) {
      if (fit_.should_stop && fit_.should_stop()) fail("fit_images", "interrupted while computing the features");
      all.narrow(0, first, size)
          .copy_(frozen_features(model_->network(), batch_of(numbers(first, size)).images.to(fit_.device)));
    });
    return all;
  }

  Tensor head_loss(const std::vector<int64_t>& examples) {
    std::vector<int64_t> labels;
    labels.reserve(examples.size());
    for (const int64_t example : examples) labels.push_back(train_.labels()[example]);
    const Tensor logits = model_->network().head(index_select(features_, 0, tensor(examples)).to(fit_.device));
    return cross_entropy(logits, tensor(labels, fit_.device), {.reduction = Reduction::kSum});
  }

  Tensor loss(const data::ImageBatch& batch) {
    const CheckpointedBlocks blocks(checkpointing_);
    const Tensor logits = tuner_->logits(batch.images.to(fit_.device, /*non_blocking=*/true));
    return cross_entropy(logits, batch.labels.to(fit_.device, /*non_blocking=*/true), {.reduction = Reduction::kSum});
  }

  const FitOptions& fit_;
  ImageOptions options_;
  data::ImageDataset train_;
  std::optional<data::ImageDataset> dev_;
  std::optional<ImageStore> images_;
  std::optional<ImageStore> dev_images_;  // which keeps none
  int64_t cache_bytes_ = 0;
  data::ImageTransform transform_;
  data::Augmentation augmentation_;
  std::optional<models::ImageClassifier> model_;  // a pretrained one from plan() on
  std::optional<ImageTuner> tuner_;
  bool keeps_features_ = false;
  Tensor features_;
  Tensor dev_features_;
  bool checkpointing_ = false;
  bool forgot_images_ = false;
  bool has_scored_ = false;
};

}  // namespace

Progress fit_images(const data::ImageDataset& train, const std::optional<data::ImageDataset>& dev,
                    const FitOptions& options, const ImageOptions& images) {
  FitOptions own = options;
  bool has_stepped = false;
  own.on_progress = [&](const Progress& progress) {
    has_stepped = true;
    if (options.on_progress) options.on_progress(progress);
  };
  {
    ImageTask task(train, dev, own, images);
    try {
      return fit(task, own);
    } catch (const OutOfMemory& error) {
      // Only trying shows whether the activations fit too. Whoever chose a batch size is told one that would.
      if (has_stepped || !task.may_freeze()) throw;
      if (options.group || options.recipe.batch_size)
        throw OutOfMemory(concat(error.what(), ". --tune head needs less"));
    }
  }
  if (options.on_note) options.on_note(kFrozenToFit);
  own.resume = options.resume && options.overwrite;  // the first try has left its checkpoint.json, and nothing else
  ImageOptions frozen = images;
  frozen.tune = "head";
  ImageTask task(train, dev, own, frozen);
  return fit(task, own);
}

}  // namespace wick::train
