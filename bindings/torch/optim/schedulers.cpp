// The schedules, which change the learning rates in an optimizer's groups.
#include <algorithm>
#include <cmath>

#include "runtime/fail.h"
#include "torch/optim.h"

namespace torch::optim {

using wick::fail;

std::vector<double> LRScheduler::get_current_lrs() const {
  std::vector<double> rates;
  for (const OptimizerParamGroup& group : optimizer_->param_groups()) rates.push_back(group.options().get_lr());
  return rates;
}

void LRScheduler::step() {
  const std::vector<double> rates = get_lrs();
  std::vector<OptimizerParamGroup>& groups = optimizer_->param_groups();
  if (rates.size() != groups.size())
    fail("LRScheduler", "there are ", rates.size(), " rates for ", groups.size(), " groups");
  for (size_t i = 0; i < groups.size(); ++i) groups[i].options().set_lr(rates[i]);
  ++step_count_;
}

StepLR::StepLR(Optimizer& optimizer, unsigned step_size, double gamma)
    : LRScheduler(optimizer), step_size_(step_size), gamma_(gamma) {
  if (step_size == 0) fail("StepLR", "step_size must be at least 1");
}

std::vector<double> StepLR::get_lrs() {
  std::vector<double> rates = get_current_lrs();
  for (double& rate : rates) rate *= step_count_ > 0 && step_count_ % step_size_ == 0 ? gamma_ : 1;
  return rates;
}

ReduceLROnPlateauScheduler::ReduceLROnPlateauScheduler(Optimizer& optimizer, SchedulerMode mode, strict::Double factor,
                                                       strict::Int patience, strict::Double threshold,
                                                       ThresholdMode threshold_mode, strict::Int cooldown,
                                                       std::vector<float> min_lr, strict::Double eps,
                                                       strict::Bool /*verbose*/)
    : optimizer_(&optimizer),
      sign_(mode == min ? 1 : -1),
      factor_(static_cast<float>(factor)),
      patience_(patience),
      threshold_(threshold),
      threshold_mode_(threshold_mode),
      cooldown_(cooldown),
      min_lr_(std::move(min_lr)),
      eps_(eps),
      best_(sign_ * HUGE_VAL) {
  if (!(factor_ < 1)) fail("ReduceLROnPlateauScheduler", "the factor must be below 1, but is ", factor_);
  const size_t groups = optimizer.param_groups().size();
  if (!min_lr_.empty() && min_lr_.size() != groups) {
    fail("ReduceLROnPlateauScheduler", "min_lr has ", min_lr_.size(), " rates for ", groups, " groups");
  }
}

void ReduceLROnPlateauScheduler::step(float metric) {
  const double needed = threshold_mode_ == rel ? best_ * (1 - sign_ * threshold_) : best_ - sign_ * threshold_;
  const bool better = sign_ * metric < sign_ * needed;
  if (better) best_ = metric;
  bad_steps_ = better || cooling_ > 0 ? 0 : bad_steps_ + 1;
  if (cooling_ > 0) --cooling_;
  if (bad_steps_ <= patience_) return;

  std::vector<OptimizerParamGroup>& groups = optimizer_->param_groups();
  for (size_t i = 0; i < groups.size(); ++i) {
    const double rate = groups[i].options().get_lr();
    const double lower = std::max<double>(rate * factor_, i < min_lr_.size() ? min_lr_[i] : 0);
    if (rate - lower > eps_) groups[i].options().set_lr(lower);
  }
  bad_steps_ = 0;
  cooling_ = cooldown_;
}

}  // namespace torch::optim
