// Trains all of an image classifier, its head alone, or its head and an adapter.
#include "train/image_tuner.h"

#include <algorithm>

#include "nn/inference.h"
#include "runtime/join.h"
#include "train/lora_targets.h"
#include "train/settings.h"
#include "wick/system.h"

namespace wick::train {
namespace {

constexpr const char* kWhere = "fit_images";
constexpr const char* kAdapter = "default";
constexpr int64_t kDefaultRank = 8;

// The weights, their gradients, the optimizer's moments and any average, before any activation.
int64_t least_bytes_to_train(const nn::Module& network, const Recipe& recipe) {
  const int64_t moments = recipe.optimizer != "sgd" ? 2 : recipe.beta1 != 0 ? 1 : 0;
  const int64_t copies = 2 + moments + (recipe.average > 0 ? 1 : 0);
  int64_t bytes = 0;
  for (const Tensor& parameter : network.parameters()) bytes += copies * parameter.nbytes();
  return bytes;
}

Tuning tuning_named(const std::string& name) {
  if (name == "all") return Tuning::kAll;
  if (name == "head") return Tuning::kHead;
  if (name != "lora") fail(kWhere, "there is no way to tune ", quote(name), ", only all, head, lora");
  return Tuning::kLora;
}

}  // namespace

Tensor frozen_features(models::ImageNetwork& network, const Tensor& images) {
  const nn::Inference inference;
  const AutocastGuard full_precision(kFloat32);
  return network.features(images);
}

ImageTuner::ImageTuner(const ImageOptions& options, models::ImageClassifier* base, const FitOptions& fit,
                       const Settings& resumed, Settings& settings)
    : model_(base) {
  const bool describes_adapter = options.rank || options.targets;
  std::optional name = options.tune ? options.tune : read_setting<std::string>(resumed, "tune");
  if (!name && describes_adapter) name = "lora";
  const Tuning asked = tuning_named(name.value_or("all"));
  if (describes_adapter && asked != Tuning::kLora)
    fail(kWhere, "--rank and --targets are for --tune lora, not ", *name);
  if (base == nullptr) {
    if (asked != Tuning::kAll) fail(kWhere, "--tune ", *name, " needs a pretrained --model");
    return;
  }

  tuning_ = asked;
  const int64_t limit = memory_limit(fit.device);
  is_default_ = !name && resumed.empty() && limit != 0;
  if (is_default_ && least_bytes_to_train(base->network(), fit.recipe) > limit) {
    tuning_ = Tuning::kHead;
    is_default_ = false;
    if (fit.on_note) fit.on_note(kFrozenToFit);
  }
  // A run that trains all layers has no such setting.
  if (tuning_ != Tuning::kAll) settings["tune"] = name.value_or("head");
  if (tuning_ == Tuning::kLora) choose_adapter(options, resumed, settings);
}

void ImageTuner::choose_adapter(const ImageOptions& options, const Settings& resumed, Settings& settings) {
  const std::string targets = first_of(options.targets, resumed, "targets", join(model_->network().lora_targets, ","));
  if (targets.empty()) fail(kWhere, "name the modules to adapt with --targets");
  lora_.r = first_of(options.rank, resumed, "rank", kDefaultRank);
  lora_.lora_alpha = 2 * static_cast<double>(lora_.r);
  set_targets(lora_, targets);
  check_targets(kWhere, lora_, model_->network());
  settings["rank"] = concat(lora_.r);
  settings["targets"] = targets;
}

std::string ImageTuner::description() const {
  if (tuning_ == Tuning::kFromScratch) return "small_cnn from scratch";
  const std::string name = printable(model_->config().architecture);
  if (tuning_ == Tuning::kAll) return name + " with a new head";
  return concat("a new head ", tuning_ == Tuning::kLora ? concat("and LoRA of rank ", lora_.r, " ") : "", "for ", name);
}

int64_t ImageTuner::feature_bytes() const {
  return model_->network().head->parameters().front().size(1) * element_size(kFloat32);
}

nn::Module& ImageTuner::begin(models::ImageClassifier& model) {
  model_ = &model;
  models::ImageNetwork& network = model.network();
  if (tuning_ == Tuning::kFromScratch || tuning_ == Tuning::kAll) return network;

  network.requires_grad_(false);
  if (tuning_ == Tuning::kLora) {
    adapters_.emplace(network, model.head_name()).add(kAdapter, lora_);
    // Merging holds the adapted weights twice. If they do not fit, the time to learn so is before the training.
    adapters_->merge(kAdapter);
    adapters_->unmerge();
  }
  network.head->requires_grad_();
  for (auto [name, parameter] : network.named_parameters()) {
    std::ranges::replace(name, '.', '/');
    if (parameter.requires_grad()) trained_.register_parameter(name, parameter);
  }
  return trained_;
}

Tensor ImageTuner::logits(const Tensor& images) {
  models::ImageNetwork& network = model_->network();
  if (tuning_ == Tuning::kHead) return network.head(frozen_features(network, images));
  // One image has no batch statistics to speak of, so it is normalized with the running ones.
  if (tuning_ != Tuning::kLora) network.train(images.size(0) > 1);
  return network(images);
}

void ImageTuner::save(const std::string& folder) {
  if (!adapters_) return model_->save(folder);
  adapters_->merge(kAdapter);
  try {
    model_->save(folder);
  } catch (...) {
    adapters_->unmerge();
    throw;
  }
  adapters_->unmerge();
}

}  // namespace wick::train
