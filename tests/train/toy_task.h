// A task that takes microseconds a step: sort points into three classes, with dropout.
#pragma once

#include <optional>

#include "runtime/file.h"
#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/ops.h"
#include "wick/safetensors.h"
#include "wick/train/fit.h"

namespace wick::test {

struct ToyModel : nn::Module {
  Tensor weight = register_parameter("weight", randn({3, 4}));
  Tensor frozen = register_parameter("frozen", randn(3), false);
  Tensor batches_seen = register_buffer("batches_seen", zeros(1));
};

struct ToyTask : train::Task {
  std::vector<int64_t> terms = {1, 9, 3, 2, 5, 1, 4};  // for each example, how many points it holds
  double dropout_rate = 0.2;
  train::Plan extras = {.recipe = {.epochs = 3, .batch_size = 2, .lr = 0.05}};
  std::function<Tensor(const Tensor&)> alter_loss = [](const Tensor& loss) { return loss; };
  // NOLINTNEXTLINE(bugprone-capturing-this-in-member-variable): no test copies a task
  std::function<double()> score = [this] { return model->weight.sum().item<double>(); };
  std::function<void()> before_saving = [] {};
  std::optional<ToyModel> model;

  train::Plan plan(const train::Settings& /*resumed*/) override {
    train::Plan plan = extras;
    plan.examples = std::ssize(terms);
    plan.settings["examples"] = std::to_string(terms.size());
    plan.model_files = {"toy.safetensors"};
    return plan;
  }

  nn::Module& build_model(Device /*device*/) override { return model.emplace(); }

  train::Batch load(const std::vector<int64_t>& examples, uint64_t /*key*/) override {
    std::vector<int64_t> points;
    for (const int64_t example : examples) {
      for (int64_t i = 0; i < terms[example]; ++i) points.push_back(example * 10 + i);
    }
    return {std::ssize(points), [this, points] { return loss(points); }};
  }

  Tensor loss(const std::vector<int64_t>& points) {
    std::vector<int64_t> classes = points;
    for (int64_t& point : classes) point %= 3;
    const Tensor inputs = sin(tensor(points, kFloat32).unsqueeze(1) * tensor({2.0944, 4.1888, 1.0, 0.3}));
    model->batches_seen += 1;
    const Tensor logits = linear(dropout(inputs, dropout_rate, model->is_training()), model->weight, model->frozen);
    return alter_loss(cross_entropy(logits, tensor(classes), {.reduction = Reduction::kSum}));
  }

  double evaluate() override { return score(); }

  void save_model(const std::string& folder) override {
    before_saving();
    safetensors::save(folder + "/toy.safetensors", model->state_dict());
  }
};

// Trains a fresh ToyTask.
inline train::Progress fit_toy(const train::FitOptions& options) {
  ToyTask task;
  return train::fit(task, options);
}

// The options, with a request to stop once the run has reached a step.
inline train::FitOptions stopping_at(int64_t step, train::FitOptions options) {
  const auto reached = std::make_shared<int64_t>(0);
  options.on_progress = [reached](const train::Progress& progress) { *reached = progress.step; };
  options.should_stop = [reached, step] { return *reached >= step; };
  return options;
}

// Whether two folders hold the same files with the same bytes.
inline bool same_files(const TempDir& a, const TempDir& b) {
  const std::vector<std::string> names = a.names();
  return !names.empty() && names == b.names() && std::all_of(names.begin(), names.end(), [&](const std::string& name) {
    return read_file(a.path(name)) == read_file(b.path(name));
  });
}

}  // namespace wick::test
