// The training loop, which every task shares. docs/training.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "wick/dist/process_group.h"
#include "wick/train/task.h"

namespace wick::train {

/// Where a run stands. The counts include what came before a resume.
struct Progress {
  int64_t step = 0;                    ///< Steps taken. The run is finished when it equals `total_steps`.
  int64_t total_steps = 0;             ///< Those of the whole run.
  int64_t epoch = 0;                   ///< The epoch of the last step, from 1.
  int64_t total_epochs = 0;            ///< The epochs that the whole run reaches into.
  int64_t skipped_steps = 0;           ///< Steps that changed nothing because float16 gradients overflowed.
  double loss = 0;                     ///< The mean training loss of this epoch so far.
  double lr = 0;                       ///< The learning rate of the last step.
  double loss_scale = 1;               ///< GradScaler's, in float16.
  std::optional<double> score{};       ///< Set only if this step ended with an evaluation.
  std::optional<double> best_score{};  ///< That of the model in the folder, once there has been an evaluation.
  int64_t best_step = 0;               ///< The step after which that model was scored.
  double examples_per_second = 0;      ///< Of this call's steps, with data loading but without evaluation and saving.
  double seconds_left = 0;             ///< An estimate, with evaluation and saving.
};

/// The options of fit(). Of these, only the recipe changes what is learned.
struct FitOptions {
  std::string out;      ///< The folder for the best model and the checkpoint. It is made if it is missing.
  Recipe recipe{};      ///< The fields that are set override the task's.
  bool resume = false;  ///< Continues the run in the folder, or starts one if there is none.
  /// Replaces the folder's run or model, once this run has finished. With `resume`, only if it is another run.
  bool overwrite = false;
  Device device{};                  ///< Where the model is built and trained.
  int num_workers = 0;              ///< Threads that load batches ahead, unless the CPU has a memory limit.
  double checkpoint_seconds = 120;  ///< The longest time between checkpoints. Each evaluation also writes one.
  bool report = true;               ///< Whether to keep a report.html in the folder, with the run in pictures.

  /// The ranks that train together, each of which calls fit() with the same task and recipe. They divide each batch.
  /// Rank 0 alone evaluates and uses the folder, and all stop if one should.
  std::optional<dist::ProcessGroup> group{};

  std::function<void(const Progress&)> on_progress{};  ///< Called after each step.
  std::function<void(const std::string&)> on_note{};   ///< Told what the user should know.
  /// Asked between steps. If it says yes, fit() saves a checkpoint and returns.
  std::function<bool()> should_stop{};
};

/// Trains, keeps the best model in `options.out`, and returns the last progress. A run that is killed at any moment and
/// resumed ends with the same bits as an unbroken one. Dropout draws from the default generator, which this seeds, so
/// nothing else may use it meanwhile. Divergence is an error. Under the device's memory limit it splits batches and
/// has the task economize until a step fits, and says so in a note. Anomaly mode leaves float16 gradients alone until
/// the loss scale has fallen to 1, since before that they are meant to overflow.
Progress fit(Task& task, const FitOptions& options);

}  // namespace wick::train
