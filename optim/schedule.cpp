// The warm-up schedules, and the object that applies one to an optimizer.
#include "wick/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "optim/state.h"
#include "runtime/fail.h"
#include "wick/factories.h"

namespace wick::optim {
namespace {

double ratio(int64_t a, int64_t b) { return static_cast<double>(a) / static_cast<double>(std::max<int64_t>(b, 1)); }

template <class Later>
Schedule after_warmup(const char* name, int64_t warmup_steps, int64_t total_steps, Later later) {
  if (warmup_steps < 0) fail(name, "warmup_steps must not be negative, but is ", warmup_steps);
  if (total_steps < warmup_steps) fail(name, "a warm-up of ", warmup_steps, " steps does not fit in ", total_steps);
  return [=](int64_t step) { return step < warmup_steps ? ratio(step, warmup_steps) : later(step); };
}

// The share of the steps after the warm-up that are still to come.
double share_left(int64_t step, int64_t warmup_steps, int64_t total_steps) {
  return std::max(0.0, ratio(total_steps - step, total_steps - warmup_steps));
}

}  // namespace

Schedule constant_schedule(int64_t warmup_steps) {
  return after_warmup("constant_schedule", warmup_steps, warmup_steps, [](int64_t /*step*/) { return 1.0; });
}

Schedule linear_schedule(int64_t warmup_steps, int64_t total_steps) {
  return after_warmup("linear_schedule", warmup_steps, total_steps,
                      [=](int64_t step) { return share_left(step, warmup_steps, total_steps); });
}

Schedule cosine_schedule(int64_t warmup_steps, int64_t total_steps) {
  return after_warmup("cosine_schedule", warmup_steps, total_steps, [=](int64_t step) {
    return (1 - std::cos(std::numbers::pi * share_left(step, warmup_steps, total_steps))) / 2;
  });
}

Schedule inverse_sqrt_schedule(int64_t warmup_steps) {
  return after_warmup("inverse_sqrt_schedule", warmup_steps, warmup_steps,
                      [=](int64_t step) { return std::sqrt(ratio(std::max<int64_t>(warmup_steps, 1), step)); });
}

LambdaLR::LambdaLR(Optimizer& optimizer, Schedule schedule) : optimizer_(&optimizer), schedule_(std::move(schedule)) {
  if (!schedule_) fail("LambdaLR", "the schedule is empty");
  std::vector<double> rates(optimizer.group_count());
  for (size_t group = 0; group < rates.size(); ++group) rates[group] = optimizer.option("initial_lr", group);
  start_at(0, std::move(rates));
}

void LambdaLR::step() { move_to(step_ + 1, base_rates_); }

std::vector<double> LambdaLR::get_last_lr() const {
  std::vector<double> rates(optimizer_->group_count());
  for (size_t group = 0; group < rates.size(); ++group) rates[group] = optimizer_->option("lr", group);
  return rates;
}

NamedTensors LambdaLR::state_dict() const {
  return {{"last_epoch", count_entry(step_)}, {"base_lrs", tensor(base_rates_)}};
}

void LambdaLR::load_state_dict(const NamedTensors& state) {
  constexpr const char* kWhere = "LambdaLR::load_state_dict";
  start_at(read_count(kWhere, state, "last_epoch"), find_entry(kWhere, state, "base_lrs").to_vector<double>());
}

// The optimizer remembers the first rates, for any later schedule.
void LambdaLR::start_at(int64_t step, std::vector<double> base_rates) {
  move_to(step, base_rates);
  for (size_t group = 0; group < base_rates.size(); ++group) {
    optimizer_->set_option("initial_lr", base_rates[group], group);
  }
  base_rates_ = std::move(base_rates);
}

void LambdaLR::move_to(int64_t step, const std::vector<double>& base_rates) {
  if (base_rates.size() != optimizer_->group_count()) {
    fail("LambdaLR", "there are rates for ", base_rates.size(), " groups, but the optimizer has ",
         optimizer_->group_count());
  }
  const double factor = schedule_(step);
  for (const double rate : base_rates) {
    if (!(rate >= 0 && rate * factor >= 0 && std::isfinite(rate * factor))) {
      fail("LambdaLR", "a rate must be finite and not negative, but is ", rate, " times ", factor, " at step ", step);
    }
  }
  for (size_t group = 0; group < base_rates.size(); ++group) {
    optimizer_->set_option("lr", base_rates[group] * factor, group);
  }
  step_ = step;
}

}  // namespace wick::optim
