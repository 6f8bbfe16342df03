// What the training loop needs to know about a problem: a model, examples, a score, and how to train.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wick/nn/module.h"

namespace wick::train {

/// How to train. An empty field comes from the run being resumed, or else from the task, or else is as noted.
struct Recipe {
  std::optional<int64_t> epochs{};         ///< Passes over the data, which the schedule spans.
  std::optional<int64_t> max_steps{};      ///< With `epochs` an early stop; alone, the span of the schedule.
  std::optional<int64_t> batch_size{};     ///< Examples in one forward pass: 32.
  std::optional<int64_t> accumulate{};     ///< Batches in one step: 1.
  std::optional<int64_t> eval_every{};     ///< Epochs between evaluations: 1, or more if that would make very many.
  std::optional<std::string> optimizer{};  ///< "adam", the default, "adamw" or "sgd".
  std::optional<double> lr{};              ///< The highest learning rate: 0.001.
  std::optional<double> beta1{};           ///< Adam's, or SGD's momentum: 0.9.
  std::optional<double> beta2{};           ///< 0.999.
  std::optional<double> weight_decay{};    ///< 0.
  std::optional<std::string> schedule{};   ///< "linear", the default, "cosine", "inverse_sqrt" or "constant".
  std::optional<double> warmup{};          ///< The share of the schedule in which the rate rises: 0.1.
  std::optional<double> clip_norm{};       ///< The limit on the norm of the gradients, or 0 for none: 1.
  std::optional<DType> precision{};        ///< kFloat32, the default, or autocast to kFloat16 or kBFloat16.
  std::optional<uint64_t> seed{};  ///< Decides the first weights, the order of the data and all else that is random: 0.
  /// Scores and saves a running average of the weights, over about this share of the steps so far: 0, for none.
  std::optional<double> average{};
};

/// Whatever else makes one run differ from another, by name. A run is resumed only if all of it is unchanged.
using Settings = std::map<std::string, std::string>;

/// What a task says about itself before training.
struct Plan {
  int64_t examples = 0;    ///< How many there are to train on.
  Recipe recipe{};         ///< The task's defaults.
  int64_t min_steps = 0;   ///< The default number of epochs grows until it gives this many steps.
  bool drop_last = false;  ///< Whether an epoch of several steps leaves out the examples that do not fill a last one.
  Settings settings{};     ///< Its own options and a fingerprint of its data.
  Settings preferences{};  ///< Options that are remembered too, but may change, as they leave the result alone.
  bool higher_is_better = true;            ///< Of the score that evaluate() gives.
  std::vector<std::string> model_files{};  ///< The names of the files that save_model() writes.
  std::string score_name = "score";        ///< What the report calls that score, such as "accuracy".
};

/// Examples that are ready for one forward pass.
struct Batch {
  int64_t count = 0;             ///< The number of terms in the loss, such as target tokens.
  std::function<Tensor()> loss;  ///< Runs the model and gives the sum of those terms, not their mean.
};

/// One prediction, for the report of a run.
struct Sample {
  std::string input;                   ///< What the model was asked.
  std::string prediction;              ///< What it answered.
  std::string expected;                ///< The right answer.
  Tensor attention{};                  ///< Optional: a map from 0 to 1, which needs all its labels below.
  std::vector<std::string> rows{};     ///< The labels of the map's rows: the prediction's tokens.
  std::vector<std::string> columns{};  ///< Those of its columns: the input's tokens.
};

/// A problem to train on. The loop calls plan(), then build_model(), and then the rest.
class Task {
 public:
  virtual ~Task() = default;

  /// `resumed` holds the settings of the run being resumed, or nothing. Options that were left out should follow it.
  virtual Plan plan(const Settings& resumed) = 0;
  /// Makes the model, which the task keeps. The default generator has just been seeded.
  virtual nn::Module& build_model(Device device) = 0;
  /// Prepares the listed examples. Worker threads may call it at once. Random changes to them must come from `key`,
  /// which depends on the seed and the epoch alone, and not from the default generator.
  virtual Batch load(const std::vector<int64_t>& examples, uint64_t key) = 0;
  /// How many of a batch's remaining examples, from the first on, the next call of load() gets: at least one. Their
  /// gradients add up, so fewer change only the memory, the rounding and the dropout masks. By default it gets all.
  virtual int64_t pass_size(const std::vector<int64_t>& examples) { return std::ssize(examples); }
  /// Scores the model on held-out data. The model is in eval mode, and gradients are off.
  virtual double evaluate() = 0;
  /// Writes the model's files into an empty folder, from which the loop moves them into the run's in one step.
  virtual void save_model(const std::string& folder) = 0;
  /// A few predictions for the report, made as in evaluate(). By default there are none.
  virtual std::vector<Sample> samples() { return {}; }
  /// The worst score that shows that anything was learnt, found as in evaluate(). A run below it does not replace one
  /// above it. By default any score will do.
  virtual std::optional<double> passing_score() { return {}; }
  /// Whether the model in a folder is too good for such a run to replace. It is asked only if no checkpoint there has
  /// that model's score. By default it is.
  virtual bool is_worth_keeping(const std::string& /*folder*/) { return true; }
  /// Called when a step does not fit in the memory limit. From now on the task should spend time to save memory in one
  /// more way that changes no result. It says how, as in "activations are checkpointed", or nothing if it has no more.
  virtual std::string economize() { return {}; }
};

}  // namespace wick::train
