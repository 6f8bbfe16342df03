// The schedules, and the objects that change an optimizer's rates by the step or by a metric.
#include "wick/optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <tuple>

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

std::vector<double> option_of_each_group(const Optimizer& optimizer, const std::string& name) {
  std::vector<double> values(optimizer.group_count());
  for (size_t group = 0; group < values.size(); ++group) values[group] = optimizer.option(name, group);
  return values;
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

Schedule step_schedule(int64_t step_size, double gamma) {
  if (step_size < 1) fail("step_schedule", "step_size must be at least 1, but is ", step_size);
  return [=](int64_t step) { return std::pow(gamma, std::floor(ratio(step, step_size))); };
}

LambdaLR::LambdaLR(Optimizer& optimizer, Schedule schedule) : optimizer_(&optimizer), schedule_(std::move(schedule)) {
  if (!schedule_) fail("LambdaLR", "the schedule is empty");
  start_at(0, option_of_each_group(optimizer, "initial_lr"));
}

void LambdaLR::step() { move_to(step_ + 1, base_rates_); }

std::vector<double> LambdaLR::get_last_lr() const { return option_of_each_group(*optimizer_, "lr"); }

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

ReduceLROnPlateau::ReduceLROnPlateau(Optimizer* optimizer, size_t groups, PlateauOptions options)
    : optimizer_(optimizer), options_(std::move(options)), best_(options_.mode == "min" ? HUGE_VAL : -HUGE_VAL) {
  constexpr const char* kWhere = "ReduceLROnPlateau";
  const auto& [mode, factor, patience, threshold, threshold_mode, cooldown, floors, eps] = options_;
  if (mode != "min" && mode != "max") fail(kWhere, "the mode must be min or max");
  if (threshold_mode != "rel" && threshold_mode != "abs") fail(kWhere, "the threshold_mode must be rel or abs");
  if (!(factor < 1)) fail(kWhere, "the factor must be below 1, but is ", factor);
  if (floors.size() > 1 && floors.size() != groups)
    fail(kWhere, "min_lr has ", floors.size(), " rates for ", groups, " groups");
}

std::vector<double> ReduceLROnPlateau::next_rates(double metric, std::vector<double> rates) {
  const auto& [mode, factor, patience, threshold, threshold_mode, cooldown, floors, eps] = options_;
  const double sign = mode == "min" ? 1 : -1;  // makes the metric one to lower
  const double needed = threshold_mode == "rel" ? best_ * (1 - sign * threshold) : best_ - sign * threshold;
  const bool better = sign * metric < sign * needed;
  if (better) best_ = metric;
  bad_steps_ = better || cooling_ > 0 ? 0 : bad_steps_ + 1;
  if (cooling_ > 0) --cooling_;
  if (bad_steps_ <= patience) return rates;
  for (size_t i = 0; i < rates.size(); ++i) {
    const double lower = std::max(rates[i] * factor, floors.size() == 1  ? floors[0]
                                                     : i < floors.size() ? floors[i]
                                                                         : 0);
    if (rates[i] - lower > eps) rates[i] = lower;
  }
  bad_steps_ = 0;
  cooling_ = cooldown;
  return rates;
}

void ReduceLROnPlateau::step(double metric) {
  const std::vector<double> rates = next_rates(metric, option_of_each_group(*optimizer_, "lr"));
  for (size_t group = 0; group < rates.size(); ++group) optimizer_->set_option("lr", rates[group], group);
}

NamedTensors ReduceLROnPlateau::state_dict() const {
  return {{"best", real_entry(best_)},
          {"num_bad_epochs", count_entry(bad_steps_)},
          {"cooldown_counter", count_entry(cooling_)}};
}

void ReduceLROnPlateau::load_state_dict(const NamedTensors& state) {
  constexpr const char* kWhere = "ReduceLROnPlateau::load_state_dict";
  std::tie(best_, bad_steps_, cooling_) =
      std::tuple{read_real(kWhere, state, "best"), read_count(kWhere, state, "num_bad_epochs"),
                 read_count(kWhere, state, "cooldown_counter")};
}

}  // namespace wick::optim
