// A learning rate that falls by a factor at regular steps.
#pragma once

#include "torch/optim/schedulers/lr_scheduler.h"

namespace torch::optim {

/// As in LibTorch, the rate first falls at call step_size + 1 of step(), one later than in Python. It multiplies the
/// present rate, so on a loaded optimizer it goes on from there.
class StepLR : public LRScheduler {
 public:
  StepLR(Optimizer& optimizer, unsigned step_size, double gamma = 0.1);

 private:
  std::vector<double> get_lrs() override;

  unsigned step_size_;
  double gamma_;
};

}  // namespace torch::optim
