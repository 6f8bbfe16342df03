// Fine-tuning an ONNX model, as a task for the training loop.
#include "wick/train/onnx.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "formats/folder.h"
#include "onnx/file/reader.h"
#include "runtime/format.h"
#include "runtime/join.h"
#include "train/budget.h"
#include "train/onnx_examples.h"
#include "train/settings.h"
#include "wick/random.h"

namespace wick::train {
namespace {

constexpr const char* kModelFile = "model.onnx";
constexpr const char* kTuneNames[] = {"all", "head", "lora"};
constexpr int64_t kFewestToSplit = 100;
constexpr int64_t kMostScored = 1000;
constexpr double kUsualHoldout = 0.1;

void add_bytes(Fingerprint& hash, std::string_view bytes) {
  for (uint64_t word = 0; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    hash.add_word(word);
  }
  hash.add(bytes);
}

// Of the file and of its weights, which may be external.
std::string fingerprint(const std::string& model) {
  constexpr int64_t kStripBytes = 1 << 16;
  const onnx::Program program = onnx::read_program(onnx::Source::open(model));
  Fingerprint hash;
  std::string strip;
  for (int64_t at = 0; at < program.source->size(); at += kStripBytes) {
    strip.resize(std::min(kStripBytes, program.source->size() - at));
    program.source->read(at, std::ssize(strip), strip.data());
    add_bytes(hash, strip);
  }
  for (const onnx::ValueInfo& value : program.values) {
    if (value.weight) add_bytes(hash, onnx::view_of(value.weight->read()));
  }
  return "a file with fingerprint " + hash.hex();
}

std::string fingerprint(const TensorSet& set, const onnx::Model& model) {
  std::vector<std::string> names = {kTarget};
  for (const onnx::TensorSpec& input : model.inputs()) names.push_back(input.name);
  Fingerprint hash;
  for (const std::string& name : names) {
    hash.add(concat(set.tensors.at(name).dtype, set.tensors.at(name).shape));
    for_each_strip(set, name, [&](const Tensor& strip) { add_bytes(hash, onnx::view_of(strip.contiguous())); });
  }
  return concat(set.tensors.at(kTarget).shape[0], " examples with fingerprint ", hash.hex());
}

onnx::Tuning tuning_of(const OnnxOptions& options, const Settings& resumed) {
  const bool adapts = options.rank || options.alpha;
  const auto* stored = std::ranges::find(kTuneNames, first_of<std::string>({}, resumed, "tune", "all"));
  if (stored == std::end(kTuneNames))
    fail("resume", "checkpoint.json is damaged: tune cannot be ", quote(resumed.at("tune")));
  onnx::Tuning tuning;
  tuning.tune = options.tune.value_or(adapts ? onnx::Tune::kLora : static_cast<onnx::Tune>(stored - kTuneNames));
  if (adapts && tuning.tune != onnx::Tune::kLora) fail("fit_onnx", "a rank and an alpha are only for LoRA");
  tuning.targets = first_of<std::string>(options.targets, resumed, "targets", "");
  tuning.classes = first_of<int64_t>(options.classes, resumed, "classes", 0);
  tuning.rank = first_of(options.rank, resumed, "rank", tuning.rank);
  tuning.alpha = first_of(options.alpha, resumed, "alpha", 2 * static_cast<double>(tuning.rank));
  return tuning;
}

class OnnxTask final : public Task {
 public:
  OnnxTask(const TensorSet& train, const std::optional<TensorSet>& dev, const FitOptions& fit,
           const OnnxOptions& options)
      : train_set_(train), dev_set_(dev), fit_(fit), options_(options) {}

  Plan plan(const Settings& resumed) override {
    is_resumed_ = !resumed.empty();
    tuning_ = tuning_of(options_, resumed);
    open_model();
    train_.emplace(*model_, options_.loss, train_set_);
    if (dev_set_) dev_.emplace(*model_, options_.loss, *dev_set_);
    note_unused_tensors();
    Settings settings = {{"task", "onnx"},
                         {"model", fingerprint(options_.model)},
                         {"loss", has_classes() ? "cross-entropy" : "mse"},
                         {"tune", kTuneNames[static_cast<size_t>(tuning_.tune)]},
                         {"targets", tuning_.targets},
                         {"classes", concat(tuning_.classes)},
                         {"train_data", fingerprint(train_set_, *model_)}};
    if (tuning_.tune == onnx::Tune::kLora)
      settings.insert({{"rank", concat(tuning_.rank)}, {"alpha", concat(tuning_.alpha)}});
    const std::optional holdout = options_.holdout ? options_.holdout : read_setting<double>(resumed, "holdout");
    if (holdout && !dev_) settings["holdout"] = concat(*holdout);
    if (dev_) settings["dev_data"] = fingerprint(*dev_set_, *model_);
    split(holdout);
    return {.examples = std::ssize(learnt_),
            .recipe = {.epochs = 5, .lr = default_onnx_lr(*model_, tuning_.tune)},
            .min_steps = 200,
            .settings = settings,
            .higher_is_better = has_classes(),
            .model_files = {kModelFile},
            .score_name = score_name()};
  }

  nn::Module& build_model(Device /*device*/) override {
    open_model();  // again, for a new head and adapters that come from the seed
    int64_t count = 0;
    for (const Tensor& parameter : model_->parameters()) count += parameter.numel();
    note(model_->parameters().size(), " tensors learn, with ", count, " values");
    first_score_ = evaluate();
    if (!is_resumed_) note("before training, the ", score_name(), " is ", fixed(first_score_, has_classes() ? 3 : 6));
    return *model_;
  }

  Batch load(const std::vector<int64_t>& examples, uint64_t /*key*/) override {
    std::vector<int64_t> rows;
    rows.reserve(examples.size());
    for (const int64_t example : examples) rows.push_back(learnt_[example]);
    return train_->load(rows, checkpointing_);
  }

  int64_t pass_size(const std::vector<int64_t>& examples) override { return train_->pass_size(std::ssize(examples)); }
  double evaluate() override { return (dev_ ? *dev_ : *train_).score(scored_); }
  std::optional<double> passing_score() override { return first_score_; }
  void save_model(const std::string& folder) override { model_->save(path_in(folder, kModelFile)); }
  std::string economize() override { return std::exchange(checkpointing_, true) ? "" : kCheckpointing; }

  void warn_if_worse(const Progress& result) const {
    if (result.best_score && (has_classes() ? *result.best_score < first_score_ : *result.best_score > first_score_))
      note("the model scores worse than before training; try a lower learning rate, or more data");
  }

 private:
  bool has_classes() const { return options_.loss == Loss::kCrossEntropy; }
  const char* score_name() const { return has_classes() ? "accuracy" : "mse"; }

  template <class... Parts>
  void note(const Parts&... parts) const {
    if (fit_.on_note) fit_.on_note(concat(parts...));
  }

  // The model stays at its address, where the examples know it.
  void open_model() {
    model_.reset();
    model_.emplace(onnx::Model::load(options_.model, {.device = fit_.device, .optimize = false})).tune(tuning_);
  }

  void note_unused_tensors() const {
    std::vector<std::string> unused;
    for (const auto& [name, info] : train_set_.tensors) {
      if (name != kTarget && std::ranges::count(model_->inputs(), name, &onnx::TensorSpec::name) == 0)
        unused.push_back(name);
    }
    if (!unused.empty()) note("the model has no input for ", join_some(unused, quote));
  }

  // The data may be sorted by class, so the part is drawn, but the same for every seed.
  void split(std::optional<double> holdout) {
    const int64_t count = train_->size();
    learnt_ = Generator().permutation(count);
    if (dev_) {
      if (options_.holdout) note("the holdout has no effect, as there is a dev set");
      scored_.resize(dev_->size());
      std::iota(scored_.begin(), scored_.end(), 0);
      return note("training on ", count, " examples, and scoring on the ", dev_->size(), " of the dev data");
    }
    if (holdout && !(*holdout >= 0 && *holdout < 1)) fail("fit_onnx", "holdout must be from 0 up to 1, not ", *holdout);
    auto held = static_cast<int64_t>(std::ceil(holdout.value_or(kUsualHoldout) * static_cast<double>(count)));
    if (!holdout) held = count < kFewestToSplit ? 0 : std::min(held, kMostScored);
    if (held == count) fail("fit_onnx", "holding out ", held, " examples leaves none to train on");
    scored_.assign(learnt_.begin(), learnt_.begin() + (held > 0 ? held : std::min(count, kMostScored)));
    learnt_.erase(learnt_.begin(), learnt_.begin() + held);
    if (held == 0) return note("training on all ", count, " examples, so the score is on the training data");
    note("training on ", learnt_.size(), " examples, and holding out ", held, " to score on");
  }

  const TensorSet& train_set_;
  const std::optional<TensorSet>& dev_set_;
  const FitOptions& fit_;
  const OnnxOptions& options_;
  bool is_resumed_ = false;
  bool checkpointing_ = false;
  onnx::Tuning tuning_;
  std::optional<onnx::Model> model_;
  std::optional<OnnxExamples> train_, dev_;
  std::vector<int64_t> learnt_;  // examples of train_
  std::vector<int64_t> scored_;  // of dev_, or else of train_
  double first_score_ = 0;
};

}  // namespace

TensorSet TensorSet::open(const std::string& path) {
  const auto file = std::make_shared<const safetensors::Reader>(path);
  TensorSet set{.where = file->where(), .read = [file](const std::string& name, int64_t first, int64_t count) {
                  const safetensors::Entry& entry = file->entries().at(name);
                  return entry.info.shape.empty() ? file->read(entry) : file->read_rows(entry, first, count);
                }};
  for (const auto& [name, entry] : file->entries()) set.tensors[name] = entry.info;
  return set;
}

Progress fit_onnx(const TensorSet& train, const std::optional<TensorSet>& dev, const FitOptions& options,
                  const OnnxOptions& onnx) {
  OnnxTask task(train, dev, options, onnx);
  const Progress result = fit(task, options);
  task.warn_if_worse(result);
  return result;
}

}  // namespace wick::train
