// Forward, backward, clipping and the update, in any precision.
#include "train/stepper.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "optim/state.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/modes.h"
#include "wick/profiler.h"
#include "wick/random.h"

namespace wick::train {
namespace {

std::vector<Tensor> trained_parameters(const nn::Module& model) {
  std::vector<Tensor> parameters = model.parameters();
  std::erase_if(parameters, [](const Tensor& parameter) { return !parameter.requires_grad(); });
  return parameters;
}

NamedTensors changing_state(const nn::Module& model) {
  NamedTensors state;
  for (const auto& [name, parameter] : model.named_parameters()) {
    if (parameter.requires_grad()) state[name] = parameter;
  }
  for (const auto& [name, buffer] : model.named_buffers()) state[name] = buffer;
  return state;
}

std::vector<Tensor> buffers_of(const nn::Module& model) {
  std::vector<Tensor> buffers;
  for (const auto& [name, buffer] : model.named_buffers()) buffers.push_back(buffer);
  return buffers;
}

int64_t optimizer_bytes(const std::vector<Tensor>& parameters, const Recipe& recipe) {
  const int64_t moments = *recipe.optimizer != "sgd" ? 2 : *recipe.beta1 != 0 ? 1 : 0;
  int64_t bytes = 0;
  for (const Tensor& parameter : parameters)
    bytes += moments * parameter.numel() * element_size(promote_types(parameter.dtype(), kFloat32));
  return bytes;
}

std::unique_ptr<optim::Optimizer> make_optimizer(const std::vector<Tensor>& parameters, const Recipe& recipe) {
  const double lr = *recipe.lr;
  const double decay = *recipe.weight_decay;
  const std::pair betas(*recipe.beta1, *recipe.beta2);
  if (*recipe.optimizer == "adam") {
    return std::make_unique<optim::Adam>(parameters,
                                         optim::AdamOptions{.lr = lr, .betas = betas, .weight_decay = decay});
  }
  if (*recipe.optimizer == "adamw") {
    return std::make_unique<optim::AdamW>(parameters,
                                          optim::AdamWOptions{.lr = lr, .betas = betas, .weight_decay = decay});
  }
  if (*recipe.optimizer == "sgd") {
    return std::make_unique<optim::SGD>(parameters,
                                        optim::SGDOptions{.lr = lr, .momentum = betas.first, .weight_decay = decay});
  }
  fail("fit", "there is no optimizer ", quote(*recipe.optimizer), ", only adam, adamw, sgd");
}

optim::Schedule make_schedule(const Recipe& recipe, int64_t steps) {
  const int64_t warmup = std::min<int64_t>(steps, std::llround(*recipe.warmup * static_cast<double>(steps)));
  if (*recipe.schedule == "linear") return optim::linear_schedule(warmup, steps);
  if (*recipe.schedule == "cosine") return optim::cosine_schedule(warmup, steps);
  if (*recipe.schedule == "inverse_sqrt") return optim::inverse_sqrt_schedule(warmup);
  if (*recipe.schedule == "constant") return optim::constant_schedule(warmup);
  fail("fit", "there is no schedule ", quote(*recipe.schedule), ", only linear, cosine, inverse_sqrt, constant");
}

void add_part(NamedTensors& state, const std::string& prefix, const NamedTensors& part) {
  for (const auto& [name, values] : part) state[prefix + name] = values.detach();
}

NamedTensors part_of(const NamedTensors& state, const std::string& prefix) {
  NamedTensors part;
  for (const auto& [name, values] : state) {
    if (name.starts_with(prefix)) part[name.substr(prefix.size())] = values;
  }
  return part;
}

// While it lives, each rank draws other dropout masks. The generator then has one state on all of them again, so that
// one checkpoint serves any number of ranks.
class OwnDraws {
 public:
  explicit OwnDraws(int rank) {
    const uint64_t key = default_generator().next();
    shared_ = default_generator().state();
    manual_seed(key + rank);
  }
  ~OwnDraws() { default_generator().set_state(shared_); }
  OwnDraws(const OwnDraws&) = delete;
  OwnDraws& operator=(const OwnDraws&) = delete;

 private:
  Generator::State shared_;
};

}  // namespace

Stepper::Stepper(nn::Module& model, const Recipe& recipe, int64_t schedule_steps, const Team& team, Budget& budget)
    : team_(team),
      budget_(budget),
      precision_(*recipe.precision),
      clip_norm_(*recipe.clip_norm == 0 ? std::numeric_limits<double>::infinity() : *recipe.clip_norm),
      weights_(changing_state(model)),
      parameters_(trained_parameters(model)),
      buffers_(buffers_of(model)),
      coming_bytes_(optimizer_bytes(parameters_, recipe)),
      optimizer_(make_optimizer(parameters_, recipe)),
      schedule_(*optimizer_, make_schedule(recipe, schedule_steps)),
      scaler_({.enabled = precision_ == kFloat16}),
      average_(parameters_, recipe.average.value_or(0)) {
  optimizer_->zero_grad();
  // The loss is divided by the terms of all ranks. Frozen weights come from the seed or from files that the plan names.
  if (team.group())
    parallel_.emplace(model, *team.group(), dist::DataParallelOptions{.average = false, .broadcast_frozen = false});
}

StepResult Stepper::step(Window& window) {
  const ProfileSpan span("step");
  // Scaled gradients are meant to overflow now and then. Once the scale is down to 1, it is no longer the cause.
  const AnomalyGuard anomalies(detects_anomalies_ && scaler_.get_scale() <= 1);
  StepResult result{.lr = optimizer_->option("lr"), .loss_scale = loss_scale()};
  const auto nothing_to_undo = [] { return int64_t{0}; };
  budget_.attempt([&] { window.load(budget_.piece()); }, nothing_to_undo);
  for (const Batch& batch : window.load(budget_.piece())) result.count += batch.count;
  result.count = std::llround(team_.sum(static_cast<double>(result.count)));
  if (result.count > 0) {
    const std::vector<Readback> losses = budget_.is_set()
                                             ? accumulate_within_budget(window, result.count)
                                             : accumulate_gradients(window.load(budget_.piece()), result.count);
    scaler_.unscale_(*optimizer_);
    // This is the step's one wait for a GPU. The losses and the scaler's flag have arrived by then.
    const double norm = optim::clip_grad_norm_(parameters_, clip_norm_);
    for (const Readback& loss : losses) result.loss_sum += loss.value();
    result.loss_sum = team_.sum(result.loss_sum);
    // The forward pass does not depend on the loss scale, so lowering that would not help.
    if (!std::isfinite(result.loss_sum)) {
      throw Diverged(concat("the loss is ", std::isnan(result.loss_sum) ? "NaN" : "infinite"));
    }
    if (!std::isfinite(norm) && !scaler_.is_enabled()) throw Diverged("the gradients are not finite");
    budget_.attempt([&] { result.skipped = !scaler_.step(*optimizer_); }, nothing_to_undo);
    if (!result.skipped) coming_bytes_ = 0;
    scaler_.update();
    optimizer_->zero_grad();
  }
  schedule_.step();
  average_.update();
  budget_.agree();
  return result;
}

// A pass that fails must not have begun a collective, or this rank would be out of step with the others. So the
// gradients are reduced only once they are all there.
std::vector<Readback> Stepper::accumulate_within_budget(Window& window, int64_t count) {
  const Generator::State random = default_generator().state();
  std::vector<Tensor> buffers;
  buffers.reserve(buffers_.size());
  for (const Tensor& buffer : buffers_) buffers.push_back(buffer.detach().clone());
  std::vector<Readback> losses;
  size_t passes = 0;
  bool has_room_for_state = false;
  const auto work = [&] {
    const std::vector<Batch>& batches = window.load(budget_.piece());
    passes = batches.size();
    // With this stand-in, what fits in the first step fits in the second.
    const Tensor state = empty(coming_bytes_, TensorOptions(kUInt8).device(budget_.device()));
    has_room_for_state = true;
    const auto accumulate = [&] { return accumulate_gradients(batches, count); };
    losses = parallel_ ? parallel_->no_sync(accumulate) : accumulate();
  };
  const auto undo = [&] {
    // Every pass but the first finds all the gradients in place.
    const bool began = std::exchange(has_room_for_state, false);
    int64_t missing = 0;
    for (const Tensor& parameter : parameters_) {
      if ((passes > 1 || !began) && !parameter.grad().defined()) missing += parameter.nbytes();
    }
    optimizer_->zero_grad();
    default_generator().set_state(random);
    const NoGradGuard no_grad;
    for (size_t i = 0; i < buffers.size(); ++i) buffers_[i].copy_(buffers[i]);
    return missing;
  };
  budget_.attempt(work, undo);
  if (parallel_) parallel_->synchronize();
  return losses;
}

std::vector<Readback> Stepper::accumulate_gradients(const std::vector<Batch>& batches, int64_t count) {
  const AutoGradMode with_gradients(true);
  std::optional<OwnDraws> draws;
  if (team_.size() > 1) draws.emplace(team_.rank());
  std::vector<Readback> losses;
  int64_t left = std::count_if(batches.begin(), batches.end(), [](const Batch& batch) { return batch.count > 0; });
  if (left == 0 && parallel_) parallel_->synchronize();
  for (const Batch& batch : batches) {
    if (batch.count == 0) continue;
    if (!batch.loss) fail("Task::load", "the batch has a count, but no loss");
    const Tensor loss = autocast(precision_, [&] {
      const ProfileSpan span("forward");
      const AnomalyGuard anomalies(detects_anomalies_);
      return batch.loss();
    });
    if (!loss.defined() || loss.numel() != 1)
      fail("Task::load", "a batch's loss must be one number: the sum of its terms");
    // Dividing by the count of the whole step gives each term the same weight, whichever batch it is in.
    const auto backward = [&] { scaler_.scale(loss / static_cast<double>(count)).backward(); };
    --left > 0 && parallel_ ? parallel_->no_sync(backward) : backward();
    losses.emplace_back(loss);
  }
  return losses;
}

void Stepper::check_weights() const {
  for (const Tensor& parameter : parameters_) {
    if (!std::isfinite(parameter.detach().sum().item<double>())) throw Diverged("the weights are not finite");
  }
}

double Stepper::largest_weight() const {
  double largest = 0;
  for (const Tensor& parameter : parameters_) {
    if (parameter.numel() > 0) largest = std::max(largest, amax(abs(parameter.detach())).item<double>());
  }
  return largest;
}

NamedTensors Stepper::state_dict() const {
  NamedTensors state;
  add_part(state, "model.", weights_);
  add_part(state, "", average_.state());
  add_part(state, "optimizer.", optimizer_->state_dict());
  add_part(state, "schedule.", schedule_.state_dict());
  add_part(state, "scaler.", scaler_.state_dict());
  const Generator::State random = default_generator().state();
  state["generator"] = tensor(std::vector{static_cast<int64_t>(random.seed), static_cast<int64_t>(random.counter)});
  return state;
}

void Stepper::load_state_dict(const NamedTensors& state) {
  const NoGradGuard no_grad;
  const auto find = [&state](const std::string& name, const Shape& shape, DType dtype) -> const Tensor& {
    const Tensor& saved = optim::find_entry("resume", state, name);
    if (saved.sizes() != shape || saved.dtype() != dtype) {
      fail("resume", "'", name, "' is ", saved.dtype(), " ", saved.sizes(), ", but must be ", dtype, " ", shape);
    }
    return saved;
  };
  for (const auto& [name, values] : weights_) values.copy_(find("model." + name, values.sizes(), values.dtype()));
  for (const auto& [name, values] : average_.state()) values.copy_(find(name, values.sizes(), values.dtype()));
  if (!part_of(state, "optimizer.state.").empty()) coming_bytes_ = 0;
  optimizer_->load_state_dict(part_of(state, "optimizer."));
  schedule_.load_state_dict(part_of(state, "schedule."));
  scaler_.load_state_dict(part_of(state, "scaler."));
  const std::vector<int64_t> random = find("generator", {2}, kInt64).to_vector<int64_t>();
  default_generator().set_state({static_cast<uint64_t>(random[0]), static_cast<uint64_t>(random[1])});
}

}  // namespace wick::train
