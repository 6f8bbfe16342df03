// Puts a model in the state for a training step, and back.
#include "bindings/c/trainer.h"

#include <numeric>

#include "runtime/quote.h"
#include "wick/nn/normalization.h"
#include "wick/system.h"

namespace wick::c {
namespace {

// While it lives, the model runs with this adapter and with dropout.
class Training {
 public:
  Training(Model& model, const std::string& adapter) : model_(model), before_(model.adapters().active()) {
    const auto modules = model.network().named_modules();
    model.adapters().activate(adapter);
    model.network().train();
    // An adapter's files hold no running statistics, so the base must keep its own.
    for (const auto& [name, module] : modules) {
      if (dynamic_cast<nn::BatchNorm*>(module) != nullptr) module->eval();
    }
  }
  ~Training() {
    model_.network().eval();
    model_.adapters().activate(before_);
  }
  Training(const Training&) = delete;
  Training& operator=(const Training&) = delete;

 private:
  Model& model_;
  std::string before_;
};

}  // namespace

Trainer::Matrices::Matrices(const std::vector<Tensor>& matrices) {
  for (size_t i = 0; i < matrices.size(); ++i) register_parameter(concat(i), matrices[i]);
}

Trainer::Trainer(Model& model, const std::string& adapter, const train::Recipe& recipe)
    : model_(model),
      adapter_(adapter),
      identity_(model.adapters().identity(adapter)),
      matrices_(model.adapters().parameters(adapter)),
      recipe_(train::complete(recipe, {}, {.examples = 1})),
      stepper_(matrices_, recipe_, *recipe_.max_steps, team_, plan_memory(1)) {}

// Forgets the measures that earlier steps took. The budget stays at its address, where the stepper knows it.
train::Budget& Trainer::plan_memory(int64_t count) {
  planned_count_ = count;
  planned_limit_ = memory_limit(model_.device());
  checkpointing_ = false;
  return budget_.emplace(static_cast<train::Task&>(*this), matrices_, count, model_.device(), team_);
}

std::string Trainer::economize() {
  if (checkpointing_ || model_.kind() != WICK_LANGUAGE_MODEL) return {};
  model_.language().set_checkpointing(checkpointing_ = true);
  return train::kCheckpointing;
}

double Trainer::step(int64_t count, const Loader& loader) {
  if (model_.adapters().identity(adapter_) != identity_) fail("step", "the adapter ", quote(adapter_), " was removed");
  if (steps_ == *recipe_.max_steps) fail("step", "all ", steps_, " steps of the schedule have been taken");
  if (count > planned_count_ || memory_limit(model_.device()) != planned_limit_) plan_memory(count);
  if (model_.kind() == WICK_LANGUAGE_MODEL) model_.language().set_checkpointing(checkpointing_);

  std::vector<int64_t> examples(count);
  std::iota(examples.begin(), examples.end(), 0);
  loader_ = &loader;
  const Training training(model_, adapter_);
  train::Window window(*this, examples, count, 0, team_, budget_->fewest());
  try {
    const train::StepResult result = stepper_.step(window);
    ++steps_;
    return result.loss_sum / static_cast<double>(result.count);
  } catch (...) {
    matrices_.zero_grad();
    planned_count_ = 0;  // it may have given up much for these examples alone
    throw;
  }
}

}  // namespace wick::c
