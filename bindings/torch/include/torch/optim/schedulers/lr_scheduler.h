// The base of the schedules that change an optimizer's learning rates.
#pragma once

#include <vector>

#include "torch/optim/optimizer.h"

namespace torch::optim {

/// The optimizer must outlive it.
class LRScheduler {
 public:
  LRScheduler(Optimizer& optimizer) : optimizer_(&optimizer) {}
  virtual ~LRScheduler() = default;

  /// Sets the rates to get_lrs(), and then counts the step.
  void step();

 protected:
  /// The next rate of each group.
  virtual std::vector<double> get_lrs() = 0;
  std::vector<double> get_current_lrs() const;

  unsigned step_count_ = 0;

 private:
  Optimizer* optimizer_;
};

}  // namespace torch::optim
