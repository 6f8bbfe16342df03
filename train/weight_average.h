// A running average of the trained weights, which is what a run scores and saves. It lies nearer to the middle of the
// region in which the steps wander than the last of them does.
#pragma once

#include <vector>

#include "wick/tensor.h"

namespace wick::train {

class WeightAverage {
 public:
  // It spans about that share of the steps so far, whatever the run's length. With a share of 0 it holds nothing.
  WeightAverage(const std::vector<Tensor>& parameters, double share);

  // After each step.
  void update();
  // Handles to its own tensors, which a checkpoint saves and fills.
  NamedTensors state() const;

  // While it lives, the model has the averages in place of its weights.
  class InPlace {
   public:
    explicit InPlace(const WeightAverage& average) : average_(average) { average.use(average.values_); }
    ~InPlace() { average_.use(average_.weights_); }
    InPlace(const InPlace&) = delete;
    InPlace& operator=(const InPlace&) = delete;

   private:
    const WeightAverage& average_;
  };

 private:
  void use(const std::vector<Tensor>& data) const;

  double share_;
  Tensor steps_;
  std::vector<Tensor> parameters_;
  std::vector<Tensor> weights_;  // their own data
  std::vector<Tensor> values_;
};

}  // namespace wick::train
