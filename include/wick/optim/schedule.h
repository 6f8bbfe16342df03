// Learning rates that change from step to step.
#pragma once

#include <cstdint>
#include <functional>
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

}  // namespace wick::optim
