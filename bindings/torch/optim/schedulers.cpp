// The schedules, which change the learning rates in an optimizer's groups.
#include "runtime/fail.h"
#include "torch/optim.h"

namespace torch::optim {
namespace {

using wick::fail;

std::vector<double> rates_of(const Optimizer& optimizer) {
  std::vector<double> rates;
  for (const OptimizerParamGroup& group : optimizer.param_groups()) rates.push_back(group.options().get_lr());
  return rates;
}

void set_rates(Optimizer& optimizer, const std::vector<double>& rates) {
  std::vector<OptimizerParamGroup>& groups = optimizer.param_groups();
  if (rates.size() != groups.size())
    fail("LRScheduler", "there are ", rates.size(), " rates for ", groups.size(), " groups");
  for (size_t i = 0; i < groups.size(); ++i) groups[i].options().set_lr(rates[i]);
}

}  // namespace

std::vector<double> LRScheduler::get_current_lrs() const { return rates_of(*optimizer_); }

void LRScheduler::step() {
  set_rates(*optimizer_, get_lrs());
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
                                                       const std::vector<float>& min_lr, strict::Double eps,
                                                       strict::Bool /*verbose*/)
    : ReduceLROnPlateau(nullptr, optimizer.param_groups().size(),
                        {mode == min ? "min" : "max",
                         static_cast<float>(factor),
                         patience,
                         threshold,
                         threshold_mode == rel ? "rel" : "abs",
                         cooldown,
                         {min_lr.begin(), min_lr.end()},
                         eps}),
      groups_(&optimizer) {}

void ReduceLROnPlateauScheduler::step(float metric) { set_rates(*groups_, next_rates(metric, rates_of(*groups_))); }

}  // namespace torch::optim
