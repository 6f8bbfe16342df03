// Puts a model in the state for a training step and back, and keeps what carries over to the next.
#include "bindings/c/trainer.h"

#include <numeric>

#include "optim/state.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/generator_guard.h"
#include "runtime/quote.h"
#include "train/settings.h"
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

// The head is part of the base, which adapters must find as they were trained on it.
void check_has_no_adapters(Model& model) {
  if (!model.adapters().names().empty()) fail("trainer", "the head learns only while the model has no adapters");
}

std::vector<Tensor> trained_weights(Model& model, const std::string& adapter) {
  if (!adapter.empty() || model.kind() != WICK_IMAGE_CLASSIFIER) return model.adapters().parameters(adapter);
  check_has_no_adapters(model);
  std::vector<Tensor> head = model.classifier().network().head->parameters();
  if (head.at(0).dtype() != kFloat32) fail("trainer", "the head is ", head[0].dtype(), ", and only float32 can learn");
  return head;
}

}  // namespace

Trainer::Matrices::Matrices(const std::vector<Tensor>& matrices) {
  for (size_t i = 0; i < matrices.size(); ++i) register_parameter(concat(i), matrices[i]);
}

Trainer::Trainer(Model& model, const std::string& adapter, const train::Recipe& recipe)
    : model_(model),
      adapter_(adapter),
      identity_(model.adapters().identity(adapter)),
      matrices_(trained_weights(model, adapter)),
      recipe_(train::complete(recipe, {}, {.examples = 1})),
      stepper_(matrices_, recipe_, *recipe_.max_steps, team_, plan_memory(1)) {}

// Forgets the measures that earlier steps took. The budget stays at its address, where the stepper knows it.
train::Budget& Trainer::plan_memory(int64_t count) {
  planned_count_ = count;
  planned_limit_ = memory_limit(model_.device());
  checkpointing_ = false;
  return budget_.emplace(static_cast<train::Task&>(*this), matrices_, count, model_.device(), team_);
}

train::Batch Trainer::load(const std::vector<int64_t>& examples, uint64_t /*key*/) {
  train::Batch batch = (*loader_)(examples);
  if (model_.kind() != WICK_IMAGE_CLASSIFIER) return batch;
  return {batch.count, [this, loss = std::move(batch.loss)] {
            const CheckpointedBlocks blocks(checkpointing_);
            return loss();
          }};
}

std::string Trainer::economize() {
  if (checkpointing_ || adapter_.empty() || model_.kind() == WICK_INFLECTOR) return {};
  checkpointing_ = true;
  if (model_.kind() == WICK_LANGUAGE_MODEL) model_.language().set_checkpointing(true);
  return train::kCheckpointing;
}

double Trainer::step(int64_t count, const Loader& loader) {
  if (model_.adapters().identity(adapter_) != identity_) fail("step", "the adapter ", quote(adapter_), " was removed");
  if (is_finished()) fail("step", "all ", steps_, " steps of the schedule have been taken");
  if (adapter_.empty()) {
    check_has_no_adapters(model_);
    matrices_.requires_grad_();  // an adapter that has come and gone has frozen them
  }
  if (count > planned_count_ || memory_limit(model_.device()) != planned_limit_) plan_memory(count);
  if (model_.kind() == WICK_LANGUAGE_MODEL) model_.language().set_checkpointing(checkpointing_);

  std::vector<int64_t> examples(count);
  std::iota(examples.begin(), examples.end(), 0);
  loader_ = &loader;
  if (steps_ == 0) generator_.manual_seed(default_generator().next());
  const Generator::State random = generator_.state();
  const GeneratorGuard draws(generator_);
  const Training training(model_, adapter_);
  train::Window window(*this, examples, count, 0, team_, budget_->fewest());
  try {
    const train::StepResult result = stepper_.step(window);
    ++steps_;
    return result.loss_sum / static_cast<double>(result.count);
  } catch (...) {
    matrices_.zero_grad();
    generator_.set_state(random);
    planned_count_ = 0;  // it may have given up much for these examples alone
    throw;
  }
}

std::string Trainer::fingerprint() const {
  train::Fingerprint hash;
  for (const auto& [name, value] : train::to_settings(recipe_)) hash.add(concat(name, '=', value));
  for (const Tensor& matrix : matrices_.parameters()) {
    const Tensor values = matrix.detach().cpu().contiguous();
    hash.add({static_cast<const char*>(values.data_ptr()), static_cast<size_t>(values.nbytes())});
  }
  return hash.hex();
}

NamedTensors Trainer::state_dict() {
  const GeneratorGuard draws(generator_);
  NamedTensors state = stepper_.state_dict();
  std::erase_if(state, [](const auto& entry) { return entry.first.starts_with("model."); });
  state["history.step"] = optim::count_entry(steps_);
  state["budget.examples"] = optim::count_entry(planned_count_);
  budget_->add_to(state);
  return state;
}

void Trainer::load_state_dict(NamedTensors state) {
  const GeneratorGuard draws(generator_);
  for (const auto& [name, values] : stepper_.state_dict()) {
    if (name.starts_with("model.")) state[name] = values;
  }
  stepper_.load_state_dict(state);
  steps_ = optim::read_count("resume", state, "history.step");
  const int64_t examples = optim::read_count("resume", state, "budget.examples");
  plan_memory(std::max<int64_t>(examples, 1)).restore(state);
  planned_count_ = examples;
}

}  // namespace wick::c
