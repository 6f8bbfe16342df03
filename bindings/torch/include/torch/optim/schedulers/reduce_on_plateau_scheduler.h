// A learning rate that falls when a metric has stopped improving.
#pragma once

#include <vector>

#include "torch/optim/optimizer.h"
#include "wick/optim/schedule.h"

namespace torch::optim {

/// LibTorch's spelling of wick's. `verbose` prints nothing.
class ReduceLROnPlateauScheduler : wick::optim::ReduceLROnPlateau {
 public:
  enum SchedulerMode { min, max };
  enum ThresholdMode { rel, abs };

  ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode = min, strict::Double factor = 0.1,
                             strict::Int patience = 10, strict::Double threshold = 1e-4,
                             ThresholdMode threshold_mode = rel, strict::Int cooldown = 0,
                             const std::vector<float>& min_lr = {}, strict::Double eps = 1e-8,
                             strict::Bool verbose = false);
  virtual ~ReduceLROnPlateauScheduler() = default;

  void step(float metric);

 private:
  Optimizer* groups_;
};

}  // namespace torch::optim
