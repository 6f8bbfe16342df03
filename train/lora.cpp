// Training an adapter for a language model, as a task for the training loop.
#include "wick/train/lora.h"

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <utility>

#include "formats/folder.h"
#include "formats/gguf/adapter.h"
#include "formats/gguf/file.h"
#include "formats/own_files.h"
#include "models/language/gguf_files.h"
#include "nn/quantized_weights.h"
#include "runtime/join.h"
#include "train/base_fingerprint.h"
#include "train/budget.h"
#include "train/lora_targets.h"
#include "train/settings.h"
#include "wick/models/language_model.h"

namespace wick::train {
namespace {

using Sequences = data::TokenSequences;

constexpr const char* kAdapter = "default";
constexpr double kLeastGain = 0.999;  // of the base's perplexity
// From a thousand examples on, one in twenty is held out, up to a limit that keeps an evaluation short. With fewer,
// each may be a fact that its user wants learnt.
constexpr int64_t kFewestToSplit = 1000;
constexpr int64_t kHeldOutOneIn = 20;
constexpr int64_t kMostScored = 32;
// Of a forward pass over a quantized base on the CPU. They are enough to hide the time of widening its matrices for the
// backward pass, and their activations take a fraction of what even a small model's blocks do.
constexpr int64_t kPassTokens = 256;

std::string fingerprint(const Sequences& sequences) {
  Fingerprint hash;
  for (const data::TokenSequence& sequence : sequences) {
    hash.add(concat(sequence.given, " given"));
    for (const auto& [begin, end] : sequence.also_given) hash.add(concat(begin, " to ", end, " given"));
    for (const int64_t token : sequence.tokens) hash.add(concat(token));
  }
  return concat(sequences.size(), " examples with fingerprint ", hash.hex());
}

class LoraTask final : public Task {
 public:
  LoraTask(const data::Documents& train, const std::optional<data::Documents>& dev, const FitOptions& fit,
           const LoraOptions& options)
      : documents_(train), dev_documents_(dev), fit_(fit), options_(options) {}

  Plan plan(const Settings& resumed) override {
    is_resumed_ = !resumed.empty();
    const std::optional<WeightType> weights =
        options_.weights ? options_.weights : read_setting<WeightType>(resumed, "weights");
    hub::Repository repository(options_.model, options_.hub);
    const models::LanguageModel& base = model_.emplace(
        models::LanguageModel::load(repository, {weights, fit_.device, /*own_adapter=*/false}, options_.architectures));
    if (writes_gguf() && !fit_.overwrite) check_gguf_loses_nothing();
    const int64_t window =
        first_of<int64_t>(options_.window, resumed, "window", std::min<int64_t>(128, base.config().context));
    prepare_data(window, resumed);

    const std::string usual = join(base.config().lora_targets, ",");
    const std::string targets =
        options_.targets.empty() ? first_of<std::string>({}, resumed, "targets", usual) : join(options_.targets, ",");
    config_.r = first_of<int64_t>(options_.rank, resumed, "rank", 8);
    config_.lora_alpha = first_of(options_.alpha, resumed, "alpha", 2 * static_cast<double>(config_.r));
    config_.lora_dropout = first_of(options_.dropout, resumed, "dropout", 0.0);
    config_.use_rslora = options_.rslora.value_or(read_setting<std::string>(resumed, "rslora") == "yes");
    set_targets(config_, targets);

    // Whoever has a quantized base is short of memory, and a whole batch's activations would outweigh it.
    is_quantized_ = !nn::quantized_weights(base.network()).empty();
    checkpointing_ = options_.checkpointing.value_or(
        first_of<std::string>({}, resumed, "checkpointing", is_quantized_ ? "yes" : "no") == "yes");
    base.set_checkpointing(checkpointing_);
    const bool is_gpt2 = base.config().model_type == "gpt2";
    Settings settings = {{"task", "lora"},
                         {"base", base_fingerprint(base.network(), repository, {.names = true, .transposed = is_gpt2})},
                         {"rank", concat(config_.r)},
                         {"alpha", concat(config_.lora_alpha)},
                         {"dropout", concat(config_.lora_dropout)},
                         {"rslora", config_.use_rslora ? "yes" : "no"},
                         {"targets", targets},
                         {"window", concat(window)},
                         {"train_data", fingerprint(train_)},
                         {"dev_data", fingerprint(dev_)}};
    if (weights) settings["weights"] = setting_of(*weights);
    return {.examples = std::ssize(train_),
            .recipe = {.epochs = 1, .batch_size = 4, .optimizer = "adamw", .lr = 1e-3},
            .min_steps = 50,
            .settings = settings,
            .preferences = {{"checkpointing", checkpointing_ ? "yes" : "no"}},
            .higher_is_better = false,
            .model_files = {kAdapterConfigFile, kAdapterWeightsFile},
            .score_name = "perplexity"};
  }

  nn::Module& build_model(Device /*device*/) override {
    check_targets("fit_lora", config_, model_->network());
    model_->adapters().add(kAdapter, config_);
    if (writes_gguf()) check_gguf();

    if (!is_resumed_ && fit_.on_note) {
      first_score_ = evaluate();
      note(concat("before training, the perplexity is ", std::round(100 * first_score_) / 100));
    }
    return model_->network();
  }

  Batch load(const std::vector<int64_t>& examples, uint64_t /*key*/) override {
    std::vector<data::TokenSequence> sequences;
    int64_t count = 0;
    for (const int64_t example : examples) count += sequences.emplace_back(train_[example]).predicted();
    return {count, [this, sequences] { return model_->loss(sequences, Reduction::kSum); }};
  }

  int64_t pass_size(const std::vector<int64_t>& examples) override {
    if (!is_quantized_ || fit_.device.is_cuda()) return std::ssize(examples);
    int64_t count = 0;
    for (int64_t tokens = 0; count < std::ssize(examples); ++count) {
      tokens += std::ssize(train_[examples[count]].tokens) - 1;  // the last is only predicted
      if (tokens > kPassTokens) break;
    }
    return std::max<int64_t>(count, 1);
  }

  double evaluate() override { return model_->evaluate(dev_).value(); }

  std::optional<double> passing_score() override {
    model_->adapters().activate("");
    const double of_base = evaluate();
    model_->adapters().activate(kAdapter);
    return kLeastGain * of_base;
  }

  void save_model(const std::string& folder) override { model_->save_adapter(kAdapter, folder); }

  std::string economize() override {
    model_->set_checkpointing(true);
    return std::exchange(checkpointing_, true) ? "" : kCheckpointing;
  }

  void warn_if_no_better(const Progress& result) const {
    if (result.best_score > kLeastGain * first_score_)
      note("the adapter scores no better than its base; try a lower learning rate, or more data");
  }

  // The best adapter is the one in the folder, which need not be the last.
  void write_gguf(const Progress& result) const {
    if (!writes_gguf() || result.step != result.total_steps) return;
    model_->adapters().remove(kAdapter);
    model_->load_adapter(kAdapter, fit_.out);
    gguf::write_adapter(options_.gguf, models::gguf_layout(*model_), model_->adapters(), kAdapter);
    note(concat("the adapter for llama.cpp is in ", printable(options_.gguf)));
  }

 private:
  bool writes_gguf() const { return !options_.gguf.empty() && (!fit_.group || fit_.group->rank() == 0); }

  // Another adapter may be in the way. The one in the run's folder is this run's own, from before it was resumed.
  void check_gguf_loses_nothing() const {
    if (gguf::content_at(options_.gguf) != "adapter") return;
    if (exists(path_in(fit_.out, kAdapterConfigFile))) {
      model_->load_adapter(kAdapter, fit_.out);
      const bool is_own =
          gguf::holds_adapter(options_.gguf, models::gguf_layout(*model_), model_->adapters(), kAdapter);
      model_->adapters().remove(kAdapter);
      if (is_own) return;
    }
    fail(printable(options_.gguf), "it holds another adapter: choose another file, or ",
         fit_.resume ? "remove it" : "replace it with --overwrite");
  }

  // The file may lie in the run's folder, which a first run has yet to make.
  void check_gguf() const {
    namespace fs = std::filesystem;
    const fs::path file = fs::path(options_.gguf).lexically_normal();
    if (file == (fit_.out / file.filename()).lexically_normal()) make_folder(fit_.out);
    gguf::check_adapter(options_.gguf, models::gguf_layout(*model_), model_->adapters(), kAdapter);
  }

  void note(const std::string& message) const {
    if (fit_.on_note) fit_.on_note(message);
  }

  void prepare_data(int64_t window, const Settings& resumed) {
    train_ = model_->tokenize(documents_, window);
    const auto is_whole = [](const data::Document& document) { return document.prompt || document.is_conversation; };
    if (options_.window && std::ranges::all_of(documents_.items, is_whole) &&
        (!dev_documents_ || std::ranges::all_of(dev_documents_->items, is_whole)))
      note("the window has no effect, as a prompt and its completion are never cut, nor is a conversation");
    if (dev_documents_) {
      dev_ = model_->tokenize(*dev_documents_, window);
      note(concat("training on ", train_.size(), " examples, and scoring on the ", dev_.size(), " of the dev data"));
      return;
    }
    const int64_t count = std::ssize(train_);
    const int64_t held = std::min(count, std::clamp<int64_t>(count / kHeldOutOneIn, 1, kMostScored));
    Sequences rest;
    for (int64_t i = 0; i < count - held; ++i) rest.push_back(train_[i]);
    // A stored run keeps the split that it began with.
    if (count >= kFewestToSplit || read_setting<std::string>(resumed, "train_data") == fingerprint(rest)) {
      for (int64_t i = count - held; i < count; ++i) dev_.push_back(train_[i]);
      train_ = std::move(rest);
      note(concat("training on ", train_.size(), " examples, and holding out the last ", held, " to score on"));
      return;
    }
    const int64_t scored = std::min(count, kMostScored);
    for (int64_t i = 0; i < scored; ++i) dev_.push_back(train_[i * count / scored]);
    note(concat(count, " examples are too few to hold any out, so the score is on the training data"));
  }

  const data::Documents& documents_;
  const std::optional<data::Documents>& dev_documents_;
  const FitOptions& fit_;
  const LoraOptions& options_;
  bool is_resumed_ = false;
  bool is_quantized_ = false;
  bool checkpointing_ = false;
  double first_score_ = HUGE_VAL;
  std::optional<models::LanguageModel> model_;
  nn::LoraConfig config_;
  Sequences train_;
  Sequences dev_;
};

}  // namespace

Progress fit_lora(const data::Documents& train, const std::optional<data::Documents>& dev, const FitOptions& options,
                  const LoraOptions& lora) {
  // With a config.json, the adapter's folder would pass for a model's.
  if (const std::string config = path_in(options.out, kConfigFile); !options.out.empty() && exists(config)) {
    if (!is_model_file(options.out, kConfigFile, Authors::kWickOrPeers)) refuse_to_replace(config);
    fail(printable(options.out), "this folder holds a model, and an adapter needs one of its own");
  }
  LoraTask task(train, dev, options, lora);
  const Progress result = fit(task, options);
  task.warn_if_no_better(result);
  task.write_gguf(result);
  return result;
}

}  // namespace wick::train
