// Step t counts in proportion to t^(1 / share - 1), so early steps fade out however long the run is.
#include "train/weight_average.h"

#include "runtime/fail.h"
#include "wick/factories.h"

namespace wick::train {

WeightAverage::WeightAverage(const std::vector<Tensor>& parameters, double share) : share_(share) {
  if (share == 0) return;
  steps_ = zeros({}, kInt64);
  parameters_ = parameters;
  for (const Tensor& parameter : parameters) {
    if (parameter.dtype() != promote_types(parameter.dtype(), kFloat32))
      fail("fit", "weights in ", parameter.dtype(), " are too coarse to average");
    weights_.push_back(parameter.detach());
    values_.push_back(parameter.detach().clone());
  }
}

void WeightAverage::update() {
  if (share_ == 0) return;
  const double weight = 1 / (1 + share_ * steps_.item<double>());
  steps_.add_(1);
  // Unlike lerp_(), this needs no memory, so a step that has fitted cannot fail here.
  for (size_t i = 0; i < values_.size(); ++i) values_[i].mul_(1 - weight).add_(weights_[i], weight);
}

NamedTensors WeightAverage::state() const {
  NamedTensors state;
  if (share_ != 0) state["average.steps"] = steps_;
  for (size_t i = 0; i < values_.size(); ++i) state[concat("average.", i)] = values_[i];
  return state;
}

void WeightAverage::use(const std::vector<Tensor>& data) const {
  for (size_t i = 0; i < data.size(); ++i) parameters_[i].set_data(data[i]);
}

}  // namespace wick::train
