// Learning rates that change from step to step.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "wick/optim/optimizer.h"

namespace wick::optim {

/// The factor on the learning rate at a step, counted from 0. Those below rise as step / warmup_steps at first.
using Schedule = std::function<double(int64_t step)>;

/// Stays at 1 after the warm-up.
Schedule constant_schedule(int64_t warmup_steps = 0);
/// Falls in a straight line to 0 at `total_steps`.
Schedule linear_schedule(int64_t warmup_steps, int64_t total_steps);
/// Falls along half a cosine wave to 0 at `total_steps`.
Schedule cosine_schedule(int64_t warmup_steps, int64_t total_steps);
/// Falls as sqrt(warmup_steps / step).
Schedule inverse_sqrt_schedule(int64_t warmup_steps);
/// PyTorch's StepLR: it has no warm-up, and is multiplied by `gamma` after each `step_size` steps.
Schedule step_schedule(int64_t step_size, double gamma = 0.1);

/// Keeps each group's learning rate at its "initial_lr" times a schedule. The optimizer must outlive it.
class LambdaLR {
 public:
  /// Sets the rates of step 0, also after an earlier schedule or a loaded state has lowered them.
  LambdaLR(Optimizer& optimizer, Schedule schedule);

  /// Moves on by one step. Call it after the optimizer's step().
  void step();
  /// The present rate of each group.
  std::vector<double> get_last_lr() const;

  /// The step ("last_epoch") and the first rates ("base_lrs"). The schedule itself is not part of it.
  NamedTensors state_dict() const;
  /// Restores them and sets the optimizer's rates. After an error nothing has changed.
  void load_state_dict(const NamedTensors& state);

 private:
  void start_at(int64_t step, std::vector<double> base_rates);
  void move_to(int64_t step, const std::vector<double>& base_rates);

  Optimizer* optimizer_;
  Schedule schedule_;
  std::vector<double> base_rates_;
  int64_t step_ = 0;
};

/// The options of ReduceLROnPlateau.
struct PlateauOptions {
  std::string mode = "min";            ///< Or "max", for a metric that should rise.
  double factor = 0.1;                 ///< What the rates are multiplied by. It is below 1.
  int64_t patience = 10;               ///< The steps in a row without a better metric that are put up with.
  double threshold = 1e-4;             ///< By how much a metric must beat the best to count as better.
  std::string threshold_mode = "rel";  ///< Whether that is a share of the best, or with "abs" a difference.
  int64_t cooldown = 0;                ///< The steps after a reduction that are not counted.
  std::vector<double> min_lr{};        ///< A floor for each group, or one for all.
  double eps = 1e-8;                   ///< A smaller change to a rate is not made.
};

/// Lowers the learning rates when a metric has stopped improving. The optimizer must outlive it.
class ReduceLROnPlateau {
 public:
  /// Throws if an option is not allowed.
  explicit ReduceLROnPlateau(Optimizer& optimizer, const PlateauOptions& options = {})
      : ReduceLROnPlateau(&optimizer, optimizer.group_count(), options) {}

  /// Call it after each evaluation.
  void step(double metric);

  /// The best metric and the counts of steps. The rates are the optimizer's.
  NamedTensors state_dict() const;
  /// Restores them. After an error nothing has changed.
  void load_state_dict(const NamedTensors& state);

 protected:
  /// For a binding's optimizer: ReduceLROnPlateau() takes its number of groups, and next_rates() its present rates.
  ReduceLROnPlateau(Optimizer* optimizer, size_t groups, PlateauOptions options);
  std::vector<double> next_rates(double metric, std::vector<double> rates);

 private:
  Optimizer* optimizer_;
  PlateauOptions options_;
  double best_;
  int64_t bad_steps_ = 0;
  int64_t cooling_ = 0;
};

}  // namespace wick::optim
