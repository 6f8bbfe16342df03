// Inflection as a task for the training loop.
#include "wick/train/inflection.h"

#include <algorithm>
#include <utility>

#include "formats/folder.h"
#include "runtime/autograd/recomputation.h"
#include "train/budget.h"
#include "train/old_model.h"
#include "train/settings.h"
#include "train/stem_noise.h"
#include "wick/data/morphological_dataset.h"
#include "wick/models/inflector.h"
#include "wick/system.h"

namespace wick::train {
namespace {

constexpr size_t kSamples = 9;
constexpr int64_t kSpareTokens = 8;
constexpr double kPassingAccuracy = 0.01;
constexpr double kExamplesForFullDecay = 10000;
constexpr int64_t kLeastMemoryToAverage = 32 << 20;  // below it, a copy of the weights is better spent on activations

// It covers the examples and not the bytes, so a file that was moved or saved another way is still the same data.
std::string fingerprint(const data::Corpus& corpus) {
  Fingerprint hash;
  for (const data::Example& example : corpus.examples) {
    for (const std::vector<std::string>* tokens : {&example.lemma, &example.tags, &example.form}) {
      for (const std::string& token : *tokens) hash.add(token);
      hash.add("");
    }
  }
  return concat(corpus.examples.size(), " examples with fingerprint ", hash.hex());
}

class InflectionTask final : public Task {
 public:
  InflectionTask(const data::Corpus& train, const data::Corpus& dev, InflectionOptions options, const FitOptions& fit)
      : train_(train),
        dev_(dev),
        options_(std::move(options)),
        fit_(fit),
        vocabularies_(data::build_vocabularies(train)),
        dataset_(train, vocabularies_.source, vocabularies_.target) {}

  // What the user should know about the data. A dev set that cannot be used fails here, before any training.
  std::vector<std::string> check_data() const {
    if (dev_.format != train_.format) {
      fail(printable(dev_.path), "the dev data and the training data must both be columns, or both be token files");
    }
    if (dev_.examples.empty()) fail("fit_inflection", "the dev data has no examples");
    std::vector<std::string> notes = dataset_.notes();
    const data::MorphologicalDataset dev(dev_, vocabularies_.source, vocabularies_.target);
    notes.insert(notes.end(), dev.notes().begin(), dev.notes().end());
    return notes;
  }

  Plan plan(const Settings& resumed) override {
    const auto name = first_of<std::string>(options_.preset, resumed, "preset", "small");
    const InflectionPreset preset = inflection_preset(name);
    shape_ = preset.model;
    shape_.dropout = first_of(options_.dropout, resumed, "dropout", shape_.dropout);
    shape_.label_smoothing = first_of(options_.label_smoothing, resumed, "label_smoothing", shape_.label_smoothing);
    // A run records this only if it copies.
    shape_.copy_spans = options_.copy_spans.value_or(resumed.empty() ? shape_.copy_spans : resumed.contains("copy"));
    Plan plan = {.examples = dataset_.size(),
                 .recipe = suited(preset.recipe),
                 .min_steps = preset.min_steps,
                 .settings = {{"task", "inflection"},
                              {"preset", name},
                              {"dropout", concat(shape_.dropout)},
                              {"label_smoothing", concat(shape_.label_smoothing)},
                              {"train_data", fingerprint(train_)},
                              {"dev_data", fingerprint(dev_)}},
                 .model_files = {kConfigFile, kWeightsFile},
                 .score_name = "accuracy"};
    if (shape_.copy_spans) plan.settings["copy"] = "spans";
    return plan;
  }

  nn::Module& build_model(Device device) override {
    model_.emplace(vocabularies_, shape_, train_.format);
    model_->network().to(device);
    return model_->network();
  }

  Batch load(const std::vector<int64_t>& examples, uint64_t key) override {
    std::vector<data::SequencePair> pairs;
    pairs.reserve(examples.size());
    for (const int64_t example : examples) {
      pairs.push_back(shape_.copy_spans ? with_stem_noise(dataset_, example, vocabularies_.target.size(), key)
                                        : dataset_.get(example));
    }
    const data::PackedBatch batch = data::collate_packed(pairs);
    return {.count = batch.target.packing.tokens() - batch.target.packing.sequences(),  // BOS is never predicted
            .loss = [this, batch] {
              const CheckpointedBlocks blocks(checkpointing_);
              return model_->network().loss(batch, Reduction::kSum);
            }};
  }

  double evaluate() override { return model_->evaluate(dev_).value(); }

  std::optional<double> passing_score() override { return kPassingAccuracy; }

  // A model of another language gets none of these forms right, but then it does not know their letters or tags.
  bool is_worth_keeping(const std::string& folder) override {
    const auto passes = [this](models::Inflector& old) {
      const data::Vocabularies& theirs = old.vocabularies();
      return theirs.source.characters() != vocabularies_.source.characters() ||
             theirs.source.tags() != vocabularies_.source.tags() || old.evaluate(dev_).value() >= kPassingAccuracy;
    };
    return may_pass([&] { return models::Inflector::load(folder); }, passes);
  }

  // One from each part of the dev data. That is often sorted, in tables of one length, so even steps could repeat a
  // tag.
  std::vector<Sample> samples() override {
    const size_t count = std::min(kSamples, dev_.examples.size());
    std::vector<Sample> samples;
    for (size_t i = 0; i < count; ++i) {
      const size_t part = dev_.examples.size() / count;
      const data::Example& example = dev_.examples[i * part + i * part * 5 / 8 % part];
      // An untrained model may never end a word.
      const int64_t limit = std::ssize(example.form) + kSpareTokens;
      const models::Alignment found = model_->align(example, {.max_length = limit});
      samples.push_back(
          {concat(data::join_word(example.lemma, dev_.format), " + ", data::join_tags(example.tags, dev_.format)),
           found.form, data::join_word(example.form, dev_.format), found.attention, found.target, found.source});
    }
    return samples;
  }

  void save_model(const std::string& folder) override { model_->save(folder); }

  std::string economize() override { return std::exchange(checkpointing_, true) ? "" : kCheckpointing; }

 private:
  // A preset's recipe, for this data and these options.
  Recipe suited(Recipe recipe) const {
    // AdamW forgets at a rate by the step, which should stay the same by the epoch. In the other optimizers decay is a
    // part of the gradient, and so large a one would swamp it.
    const double share = std::min(1.0, kExamplesForFullDecay / static_cast<double>(dataset_.size()));
    recipe.weight_decay =
        fit_.recipe.optimizer.value_or("adamw") == "adamw" ? recipe.weight_decay.value_or(0) * share : 0;
    if (const int64_t limit = memory_limit(fit_.device); limit != 0 && limit < kLeastMemoryToAverage)
      recipe.average.reset();
    return recipe;
  }

  const data::Corpus& train_;
  const data::Corpus& dev_;
  InflectionOptions options_;
  const FitOptions& fit_;
  data::Vocabularies vocabularies_;
  data::MorphologicalDataset dataset_;
  models::TagTransformerOptions shape_;
  std::optional<models::Inflector> model_;
  bool checkpointing_ = false;
};

}  // namespace

Progress fit_inflection(const data::Corpus& train, const data::Corpus& dev, const FitOptions& options,
                        const InflectionOptions& inflection) {
  InflectionTask task(train, dev, inflection, options);
  for (const std::string& note : task.check_data()) {
    if (options.on_note) options.on_note(note);
  }
  return fit(task, options);
}

}  // namespace wick::train
