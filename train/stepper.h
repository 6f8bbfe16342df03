// One training step, and the state that carries from each step to the next.
#pragma once

#include <memory>
#include <vector>

#include "runtime/readback.h"
#include "train/budget.h"
#include "train/recipe.h"
#include "train/team.h"
#include "train/weight_average.h"
#include "train/window.h"
#include "wick/dist/data_parallel.h"
#include "wick/modes.h"
#include "wick/optim.h"

namespace wick::train {

// What a step did.
struct StepResult {
  double loss_sum = 0;
  int64_t count = 0;
  double lr = 0;
  double loss_scale = 1;
  bool skipped = false;  // float16 gradients overflowed
};

// Thrown when the loss or the gradients are no longer numbers.
class Diverged : public Error {
 public:
  using Error::Error;
};

class Stepper {
 public:
  Stepper(nn::Module& model, const Recipe& recipe, int64_t schedule_steps, const Team& team, Budget& budget);

  // Updates the weights once, with the gradient of the mean over all terms of all the batches of all ranks.
  StepResult step(Window& window);
  const WeightAverage& average() const { return average_; }
  double loss_scale() const { return scaler_.get_scale(); }
  // Throws Diverged unless all weights are finite.
  void check_weights() const;
  // The greatest magnitude among the trained weights.
  double largest_weight() const;

  // Trained weights, their averages, buffers, moments, schedule, scaler and the default generator. Frozen weights are
  // left out. The weights, averages, buffers and moments are handles to the stepper's own.
  NamedTensors state_dict() const;
  void load_state_dict(const NamedTensors& state);

 private:
  std::vector<Readback> accumulate_gradients(const std::vector<Batch>& batches, int64_t count);
  std::vector<Readback> accumulate_within_budget(Window& window, int64_t count);

  Team team_;
  Budget& budget_;
  std::optional<dist::DistributedDataParallel> parallel_;
  DType precision_;
  double clip_norm_;
  bool detects_anomalies_ = is_anomaly_enabled();
  NamedTensors weights_;
  std::vector<Tensor> parameters_;
  std::vector<Tensor> buffers_;
  int64_t coming_bytes_;  // of the optimizer's state, until its first update has made that
  std::unique_ptr<optim::Optimizer> optimizer_;
  optim::LambdaLR schedule_;
  optim::GradScaler scaler_;
  WeightAverage average_;
};

}  // namespace wick::train
