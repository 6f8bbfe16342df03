// Training steps on one adapter or a classifier's head, with examples that the host brings for each step.
#pragma once

#include <functional>
#include <optional>

#include "bindings/c/model.h"
#include "train/stepper.h"
#include "wick/random.h"

namespace wick::c {

// Prepares some of a step's examples, by their numbers.
using Loader = std::function<train::Batch(const std::vector<int64_t>&)>;

// To the stepper and the budget it is a task, of which they only load examples and ask for economies.
class Trainer : train::Task {
 public:
  // An empty name stands for the head. The schedule spans `recipe.max_steps`.
  Trainer(Model& model, const std::string& adapter, const train::Recipe& recipe);

  // Gives the mean loss of the `count` examples.
  double step(int64_t count, const Loader& loader);
  const std::string& adapter() const { return adapter_; }
  int64_t steps() const { return steps_; }
  bool is_finished() const { return steps_ >= recipe_.max_steps; }

  // Of the recipe and of the adapter's present values: what a saved state must have been made with.
  std::string fingerprint() const;
  // All that the next steps depend on, apart from those.
  NamedTensors state_dict();
  void load_state_dict(NamedTensors state);

 private:
  // The adapter's matrices without the rest of the model, which may hold other adapters.
  struct Matrices : nn::Module {
    explicit Matrices(const std::vector<Tensor>& matrices);
  };

  train::Plan plan(const train::Settings& /*resumed*/) override { return {.examples = 1}; }
  nn::Module& build_model(Device /*device*/) override { return matrices_; }
  train::Batch load(const std::vector<int64_t>& examples, uint64_t key) override;
  double evaluate() override { fail("Trainer", "it has no data to score on"); }
  void save_model(const std::string& /*folder*/) override { fail("Trainer", "the host saves the adapter"); }
  std::string economize() override;

  train::Budget& plan_memory(int64_t count);

  Model& model_;
  std::string adapter_;
  uint64_t identity_;
  Matrices matrices_;
  train::Recipe recipe_;
  train::Team team_{std::nullopt};
  int64_t planned_count_ = 0;
  int64_t planned_limit_ = 0;
  bool checkpointing_ = false;
  std::optional<train::Budget> budget_;
  train::Stepper stepper_;
  Generator generator_;  // for dropout, so that nothing else that draws can come between two steps
  int64_t steps_ = 0;
  const Loader* loader_ = nullptr;
};

}  // namespace wick::c
