// Image classification as a task for the training loop.
#include "wick/train/images.h"

#include <filesystem>
#include <set>
#include <utility>

#include "data/image/image_source.h"
#include "formats/folder.h"
#include "models/images/image_config.h"
#include "runtime/autograd/recomputation.h"
#include "train/budget.h"
#include "train/image_defaults.h"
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

// All weights but the head's come from `base`. The head starts at zero, so that the first gradients, which know nothing
// yet, do not reach the pretrained layers.
void start_from(const nn::Module& base, nn::Module& network) {
  NamedTensors weights = base.state_dict();
  for (const auto& [name, values] : network.get_submodule("fc")->state_dict())
    weights["fc." + name] = zeros_like(values);
  network.load_state_dict(weights);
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
    read_images(resumed, settings);
    const std::string augment = first_of(options_.augment, resumed, "augment", default_augment(train_.size()));
    augmentation_ = augmentation_named(augment, config_.transform);
    settings["augment"] = augment;
    if (options_.augment && augment != "none" && augmentation_.padding == 0 &&
        config_.transform.crop_mode != data::CropMode::kCenter)
      note("cropping has no effect on inputs this small");
    note("training ", config_.architecture, base_ ? " with a new head" : " from scratch", " on ", train_.size(),
         " images of ", config_.num_classes, " classes (", data::list_some(config_.classes), "), as ",
         settings["input"], " inputs with augmentation: ", augment);

    Plan plan = default_image_plan(base_config(), train_.size());
    plan.settings = std::move(settings);
    plan.model_files = {kConfigFile, kWeightsFile};
    plan.score_name = "accuracy";
    return plan;
  }

  nn::Module& build_model(Device device) override {
    nn::Module& network = model_.emplace(config_).network();
    if (base_) start_from(base_->network(), network);
    base_.reset();
    network.to(device);
    return network;
  }

  Batch load(const std::vector<int64_t>& examples, uint64_t key) override {
    data::ImageBatch batch = images_->batch(examples, config_.transform, augmentation_, key);
    if (fit_.device.is_cuda()) batch = batch.pin_memory();
    return {.count = std::ssize(examples), .loss = [this, batch] { return loss(batch); }};
  }

  double evaluate() override { return model_->evaluate(*dev_).value(); }

  // Clearly better than always naming the most common class.
  std::optional<double> passing_score() override {
    std::vector<int64_t> counts(dev_->classes().size());
    for (const int64_t label : dev_->labels()) ++counts[label];
    const double chance = static_cast<double>(std::ranges::max(counts)) / static_cast<double>(dev_->size());
    return chance + std::min(chance, 1 - chance) / 4;
  }

  void save_model(const std::string& folder) override { model_->save(folder); }

  // The decoded images are in the CPU's memory, so they are no use to a GPU that is short of its own.
  std::string economize() override {
    if (!std::exchange(checkpointing_, true)) return kCheckpointing;
    if (fit_.device.is_cuda() || std::exchange(forgot_images_, true)) return {};
    images_->forget();
    return "images are decoded again for each batch";
  }

 private:
  template <class... Parts>
  void note(const Parts&... parts) const {
    if (fit_.on_note) fit_.on_note(concat(parts...));
  }

  const models::ImageClassifierConfig* base_config() const { return base_ ? &base_->config() : nullptr; }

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
    base_ = models::ImageClassifier::load(repository);
  }

  void read_images(const Settings& resumed, Settings& settings) {
    const std::optional size = options_.image_size ? options_.image_size : read_setting<int64_t>(resumed, "image_size");
    if (size) {
      check_image_size(*size);
      settings["image_size"] = concat(*size);
    }
    const int64_t side = side_to_keep(base_config(), size);
    const int64_t cache_bytes = std::min(options_.cache_bytes, memory_limit() == 0 ? INT64_MAX : memory_limit() / 4);
    const int64_t memory = usable_memory() / (fit_.group ? fit_.group->size() : 1);  // ranks may share a container
    images_.emplace(train_, ImageStore::Options{side, cache_bytes, fit_.should_stop, memory});
    // The dev images are only checked. Each evaluation reads their files, and so scores them just as `wick eval` does.
    const ImageStore checked(*dev_, {side, 0, fit_.should_stop, memory});
    config_ = {.architecture = base_ ? base_->config().architecture : models::kSmallCnn,
               .num_classes = std::ssize(train_.classes()),
               .classes = train_.classes(),
               .transform = choose_transform(base_config(), size, *images_)};
    settings["input"] = concat(config_.transform.channels, "x", config_.transform.height, "x", config_.transform.width);
  }

  void check_image_size(int64_t size) const {
    if (size < 1 || size > kLargestImageSize) {
      fail("fit_images", "image_size must be from 1 to ", kLargestImageSize, ", not ", size);
    }
    if (base_ && base_->config().architecture == models::kSmallCnn) {
      fail("fit_images", "a trained small_cnn keeps the size of its input, so there is no use for --image-size");
    }
  }

  Tensor loss(const data::ImageBatch& batch) {
    const CheckpointedBlocks blocks(checkpointing_);
    nn::Layer& network = model_->network();
    // One image has no batch statistics to speak of, so it is normalized with the running ones.
    network.train(batch.labels.numel() > 1);
    const Tensor logits = network(batch.images.to(fit_.device, /*non_blocking=*/true));
    return cross_entropy(logits, batch.labels.to(fit_.device, /*non_blocking=*/true), {.reduction = Reduction::kSum});
  }

  const FitOptions& fit_;
  ImageOptions options_;
  data::ImageDataset train_;
  std::optional<data::ImageDataset> dev_;
  std::optional<ImageStore> images_;
  data::Augmentation augmentation_;
  models::ImageClassifierConfig config_;
  std::optional<models::ImageClassifier> base_;  // until its weights have been copied
  std::optional<models::ImageClassifier> model_;
  bool checkpointing_ = false;
  bool forgot_images_ = false;
};

}  // namespace

Progress fit_images(const data::ImageDataset& train, const std::optional<data::ImageDataset>& dev,
                    const FitOptions& options, const ImageOptions& images) {
  ImageTask task(train, dev, options, images);
  return fit(task, options);
}

}  // namespace wick::train
