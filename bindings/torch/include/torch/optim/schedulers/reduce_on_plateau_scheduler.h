// A learning rate that falls when a metric has stopped improving.
#pragma once

#include <vector>

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// After more than `patience` steps in a row that do not beat the best by `threshold`, the rates are multiplied by
/// `factor`, and `cooldown` steps are not counted. `min_lr` has a floor for each group. `verbose` prints nothing.
class ReduceLROnPlateauScheduler {
 public:
  enum SchedulerMode { min, max };
  enum ThresholdMode { rel, abs };

  ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode = min, strict::Double factor = 0.1,
                             strict::Int patience = 10, strict::Double threshold = 1e-4,
                             ThresholdMode threshold_mode = rel, strict::Int cooldown = 0,
                             std::vector<float> min_lr = {}, strict::Double eps = 1e-8, strict::Bool verbose = false);
  virtual ~ReduceLROnPlateauScheduler() = default;

  void step(float metric);

 private:
  Optimizer* optimizer_;
  double sign_;  // makes the metric one to lower
  float factor_;
  int64_t patience_;
  double threshold_;
  ThresholdMode threshold_mode_;
  int64_t cooldown_;
  std::vector<float> min_lr_;
  double eps_;

  double best_;
  int64_t bad_steps_ = 0;
  int64_t cooling_ = 0;
};

}  // namespace torch::optim
