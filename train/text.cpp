// Fine-tuning a text classifier, as a task for the training loop.
#include "wick/train/text.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "data/text/text_file.h"
#include "formats/folder.h"
#include "runtime/join.h"
#include "train/base_fingerprint.h"
#include "train/budget.h"
#include "train/lora_targets.h"
#include "train/settings.h"
#include "wick/models/text_encoder.h"

namespace wick::train {
namespace {

constexpr const char* kWhere = "fit_text";
constexpr const char* kAdapter = "default";
constexpr const char* kIfPlenty = "a tenth of large classes";
constexpr double kDefaultHoldout = 0.1;
constexpr int64_t kPlenty = 20;       // examples in a class
constexpr int64_t kMostScored = 256;  // of the training examples, where they stand in for a dev set
constexpr size_t kSamples = 8;

std::string fingerprint(const data::LabelledTexts& examples) {
  Fingerprint hash;
  for (const data::LabelledText& example : examples.items) {
    hash.add(example.text);
    hash.add(example.label);
  }
  return concat(examples.items.size(), " examples with fingerprint ", hash.hex());
}

// Whether the item at `place` is among `chosen` of `count` that are spread evenly.
bool is_chosen(int64_t place, int64_t chosen, int64_t count) {
  return (place + 1) * chosen / count > place * chosen / count;
}

class TextTask final : public Task {
 public:
  TextTask(const data::LabelledTexts& train, const std::optional<data::LabelledTexts>& dev, const FitOptions& fit,
           const TextOptions& options)
      : all_(train), given_dev_(dev), fit_(fit), options_(options) {}

  Plan plan(const Settings& resumed) override {
    Settings settings = {{"task", "text"}, {"train_data", fingerprint(all_)}};
    const std::vector<std::string> labels = all_.labels();
    if (labels.size() < 2)
      fail(printable(all_.path), "a classifier needs two labels or more, but there is only ", join_some(labels, quote));
    if (labels.size() == all_.items.size() && labels.size() > kPlenty)
      fail(printable(all_.path),
           "no two examples have the same label, so these are hardly the labels: ", join_some(labels, quote));
    open_model(labels, resumed, settings);
    split(resumed, settings);
    note("training ", lora_ ? "an adapter and a new head" : "all weights", " on ", train_.size(), " texts of ",
         labels.size(), " classes (", join_some(labels, quote), ")");
    return {.examples = std::ssize(train_),
            .recipe = {.epochs = 3, .batch_size = 16, .optimizer = "adamw", .lr = lora_ ? 1e-3 : 5e-5},
            .min_steps = 100,
            .settings = settings,
            .model_files = model_->file_names(),
            .score_name = "accuracy"};
  }

  nn::Module& build_model(Device /*device*/) override {
    if (lora_) {
      check_targets(kWhere, *lora_, model_->network());
      model_->adapters().add(kAdapter, *lora_);
    }
    // Only now has the generator been seeded.
    for (const auto& [name, values] : model_->new_parameters()) {
      if (values.dim() > 1) values.detach().copy_(0.02 * randn(values.sizes()));
      values.requires_grad_(true);
    }
    return model_->network();
  }

  Batch load(const std::vector<int64_t>& examples, uint64_t /*key*/) override {
    std::vector<models::EncoderInput> inputs;
    std::vector<int64_t> classes;
    for (const int64_t example : examples) {
      inputs.push_back(model_->tokenize(all_.items[train_[example]].text));
      classes.push_back(classes_[train_[example]]);
    }
    return {std::ssize(examples), [this, inputs, classes] {
              return cross_entropy(model_->logits(inputs), tensor(classes, fit_.device),
                                   {.reduction = Reduction::kSum});
            }};
  }

  double evaluate() override { return model_->evaluate(dev_).value(); }

  // Clearly better than always naming the most common class.
  std::optional<double> passing_score() override {
    std::vector<int64_t> counts(model_->config().labels.size());
    for (const int64_t label : dev_.classes(model_->config().labels)) ++counts[label];
    const double chance = static_cast<double>(std::ranges::max(counts)) / static_cast<double>(dev_.items.size());
    return chance + std::min(chance, 1 - chance) / 4;
  }

  std::vector<Sample> samples() override {
    std::vector<Sample> shown;
    const size_t count = std::min(kSamples, dev_.items.size());
    for (size_t i = 0; i < count; ++i) {
      const data::LabelledText& example = dev_.items[i * dev_.items.size() / count];
      shown.push_back({quote(example.text), model_->classify({example.text})[0][0].label, example.label});
    }
    return shown;
  }

  void save_model(const std::string& folder) override {
    if (lora_) model_->adapters().merge(kAdapter);
    try {
      model_->save(folder);
    } catch (...) {
      model_->adapters().unmerge();
      throw;
    }
    model_->adapters().unmerge();
  }

  std::string economize() override {
    model_->set_checkpointing(true);
    return std::exchange(checkpointing_, true) ? "" : kCheckpointing;
  }

 private:
  template <class... Parts>
  void note(const Parts&... parts) const {
    if (fit_.on_note) fit_.on_note(concat(parts...));
  }

  void open_model(const std::vector<std::string>& labels, const Settings& resumed, Settings& settings) {
    const bool implies_lora =
        options_.rank || options_.alpha || options_.targets || options_.weights.value_or(kFloat32) != kFloat32;
    const bool adapts = options_.lora.value_or(implies_lora || resumed.contains("rank"));
    if (implies_lora && !adapts) fail(kWhere, "a rank, an alpha, targets and weights of fewer bits are for LoRA alone");
    models::TextEncoderOptions wanted{
        .weights = options_.weights ? options_.weights : read_setting<WeightType>(resumed, "weights"),
        .device = fit_.device,
        .own_adapter = false,
        .labels = labels,
        .new_head = true,
        .max_length = options_.max_length ? options_.max_length : read_setting<int64_t>(resumed, "max_length")};
    if (!adapts) wanted.weights = kFloat32;
    hub::Repository repository(options_.model, options_.hub);
    if (std::error_code unknown; std::filesystem::equivalent(repository.folder(), fit_.out, unknown))
      fail(printable(fit_.out), "the run starts from the model in this folder, so it needs another for its own");
    const models::TextEncoder& model =
        model_.emplace(models::TextEncoder::load(repository, wanted, options_.architectures));
    model.check_can_save(fit_.out);
    if (exists(path_in(fit_.out, kAdapterConfigFile)))
      fail(printable(fit_.out), "this folder holds an adapter, and a model needs one of its own");

    settings["base"] = base_fingerprint(model.network(), repository, {.left_out = model.new_parameters()});
    if (wanted.weights) settings["weights"] = setting_of(*wanted.weights);
    if (model.config().max_length) settings["max_length"] = concat(*model.config().max_length);
    if (!adapts) return;
    nn::LoraConfig& lora = lora_.emplace();
    lora.r = first_of<int64_t>(options_.rank, resumed, "rank", 8);
    lora.lora_alpha = first_of(options_.alpha, resumed, "alpha", 2 * static_cast<double>(lora.r));
    settings["targets"] = first_of(options_.targets, resumed, "targets", join(model.config().lora_targets, ","));
    set_targets(lora, settings["targets"]);
    settings["rank"] = concat(lora.r);
    settings["alpha"] = concat(lora.lora_alpha);
  }

  // Finds a text that is too long, or a label that is new, before any time is spent.
  std::vector<int64_t> checked_classes(const data::LabelledTexts& examples) const {
    int64_t cut = 0;
    for (const data::LabelledText& example : examples.items)
      cut += blaming(data::location(examples.path, example.line),
                     [&] { return model_->tokenize(example.text).truncated > 0 ? 1 : 0; });
    if (cut > 0)
      note(printable(examples.path), ": ", cut, cut == 1 ? " text is" : " texts are", " cut to ",
           model_->config().max_length.value_or(0), " tokens");
    return examples.classes(model_->config().labels);
  }

  void split(const Settings& resumed, Settings& settings) {
    classes_ = checked_classes(all_);
    std::optional<double> share = options_.holdout;
    if (!share && resumed.contains("holdout") && resumed.at("holdout") != kIfPlenty)
      share = read_setting<double>(resumed, "holdout");
    if (given_dev_) {
      if (options_.holdout) fail(printable(given_dev_->path), "this is the dev set, so there is no use for --holdout");
      checked_classes(dev_ = *given_dev_);
      settings["dev_data"] = fingerprint(dev_);
    } else {
      if (share && !(*share > 0 && *share < 1)) fail(kWhere, "the holdout must be between 0 and 1, not ", *share);
      settings["holdout"] = share ? concat(*share) : kIfPlenty;
      dev_.path = all_.path;
    }

    std::vector<int64_t> counts(model_->config().labels.size());
    std::vector<int64_t> seen(counts.size());
    for (const int64_t label : classes_) ++counts[label];
    std::vector<std::string> rare;  // often a typing error
    for (size_t i = 0; i < counts.size(); ++i) {
      if (counts[i] == 1) rare.push_back(model_->config().labels[i]);
    }
    if (!rare.empty()) note(printable(all_.path), ": these labels have one text each: ", join_some(rare, quote));
    for (int64_t i = 0; i < std::ssize(classes_); ++i) {
      const int64_t count = counts[classes_[i]];
      const int64_t wanted =
          std::max<int64_t>(1, std::llround(share.value_or(kDefaultHoldout) * static_cast<double>(count)));
      const int64_t held = given_dev_ || (!share && count < kPlenty) ? 0 : std::min(wanted, count - 1);
      if (is_chosen(seen[classes_[i]]++, held, count)) {
        dev_.items.push_back(all_.items[i]);
      } else {
        train_.push_back(i);
      }
    }
    if (given_dev_) return;
    if (!dev_.items.empty())
      return note("there is no dev set, so ", dev_.items.size(), " of the ", classes_.size(),
                  " texts are held out to choose the best model");
    for (const int64_t i : train_) {
      if (is_chosen(i, kMostScored, std::ssize(train_))) dev_.items.push_back(all_.items[i]);
    }
    note(
        "the classes have too few texts to hold any out, so the score is on the training data; --dev or --holdout "
        "gives a fair one");
  }

  const data::LabelledTexts& all_;
  const std::optional<data::LabelledTexts>& given_dev_;
  const FitOptions& fit_;
  const TextOptions& options_;
  std::optional<models::TextEncoder> model_;
  std::optional<nn::LoraConfig> lora_;
  std::vector<int64_t> classes_;  // of all examples
  std::vector<int64_t> train_;    // the places of those that are not held out
  data::LabelledTexts dev_;
  bool checkpointing_ = false;
};

}  // namespace

Progress fit_text(const data::LabelledTexts& train, const std::optional<data::LabelledTexts>& dev,
                  const FitOptions& options, const TextOptions& text) {
  TextTask task(train, dev, options, text);
  return fit(task, options);
}

}  // namespace wick::train
