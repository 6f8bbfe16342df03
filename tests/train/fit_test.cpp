// Checks what the training loop computes and reports.
#include <cmath>
#include <set>

#include "tests/train/toy_task.h"
#include "wick/modes.h"
#include "wick/random.h"

namespace wick::test {
namespace {

using train::Progress;
using train::Recipe;

std::vector<Progress> all_progress(ToyTask& task, const Recipe& recipe) {
  const TempDir out;
  std::vector<Progress> reports;
  train::fit(task,
             {.out = out.path(), .recipe = recipe, .on_progress = [&](const Progress& p) { reports.push_back(p); }});
  return reports;
}

std::vector<int64_t> evaluated_steps(const Recipe& recipe, int64_t min_steps = 0) {
  ToyTask task;
  task.extras.min_steps = min_steps;
  std::vector<int64_t> steps;
  for (const Progress& progress : all_progress(task, recipe)) {
    if (progress.score) steps.push_back(progress.step);
  }
  return steps;
}

Recipe plain_sgd(int64_t batch_size, int64_t accumulate) {
  return {.epochs = 1,
          .batch_size = batch_size,
          .accumulate = accumulate,
          .optimizer = "sgd",
          .lr = 1,
          .beta1 = 0,
          .schedule = "constant",
          .warmup = 0,
          .clip_norm = 0};
}

TEST_CASE("batches of 1 and 9 terms give the gradient of one batch of 10") {
  ToyTask task;
  task.terms = {1, 9};
  task.dropout_rate = 0;
  manual_seed(0);
  task.build_model(kCPU);
  const Tensor loss = task.load({0, 1}, 0).loss() / 10;
  loss.backward();
  const Tensor expected = task.model->weight.detach() - task.model->weight.grad();

  const std::vector<Progress> reports = all_progress(task, plain_sgd(1, 2));
  REQUIRE(reports.size() == 1);
  check_close(task.model->weight.detach(), expected);
  CHECK(std::abs(reports[0].loss - loss.item<double>()) < 1e-6);
  CHECK(task.model->batches_seen.item<int>() == 2);
}

TEST_CASE("a final partial window is applied") {
  ToyTask whole;
  ToyTask split;
  whole.dropout_rate = split.dropout_rate = 0;
  CHECK(all_progress(whole, plain_sgd(6, 1)).size() == 2);
  CHECK(all_progress(split, plain_sgd(2, 3)).size() == 2);
  CHECK(split.model->batches_seen.item<int>() == 4);
  check_close(split.model->weight.detach(), whole.model->weight.detach());
}

TEST_CASE("each epoch and each seed gives load() another key") {
  struct KeyTask : ToyTask {
    std::vector<uint64_t> keys;
    train::Batch load(const std::vector<int64_t>& examples, uint64_t key) override {
      keys.push_back(key);
      return ToyTask::load(examples, key);
    }
  } task;
  for (const uint64_t seed : {0, 1}) all_progress(task, {.epochs = 2, .batch_size = 4, .seed = seed});
  REQUIRE(task.keys.size() == 8);
  CHECK(task.keys[0] == task.keys[1]);
  CHECK(std::set(task.keys.begin(), task.keys.end()).size() == 4);
}

TEST_CASE("clipping bounds the update") {
  ToyTask task;
  manual_seed(0);
  const Tensor before = ToyModel().weight.detach();
  Recipe recipe = plain_sgd(7, 1);
  recipe.clip_norm = 0.01;
  all_progress(task, recipe);
  check_close(sqrt(sum(pow(task.model->weight.detach() - before, 2))), full({}, 0.01), 1e-3, 0);
}

TEST_CASE("a step with nothing to count leaves the weights alone") {
  ToyTask task;
  task.terms = {0, 0};
  manual_seed(0);
  const Tensor before = ToyModel().weight;
  CHECK(all_progress(task, {.precision = kFloat16}).back().loss == 0);
  CHECK(equal(task.model->weight, before));
}

TEST_CASE("the loss falls in each precision, and the forward pass runs in it") {
  for (const DType precision : {kFloat32, kFloat16, kBFloat16}) {
    ToyTask task;
    task.alter_loss = [&](const Tensor& loss) {
      CHECK(autocast_dtype().value_or(kFloat32) == precision);
      return loss;
    };
    const std::vector<Progress> reports =
        all_progress(task, {.epochs = 20, .eval_every = 20, .lr = 0.2, .precision = precision});
    CHECK(reports.back().loss < 0.6 * reports[3].loss);
    CHECK((reports.back().loss_scale > 1) == (precision == kFloat16));
    CHECK(task.model->weight.dtype() == kFloat32);
  }
}

TEST_CASE("float16 skips the steps that overflow") {
  ToyTask task;
  task.alter_loss = [](const Tensor& loss) { return loss * 100; };
  const Progress last = all_progress(task, {.epochs = 10, .eval_every = 10, .precision = kFloat16}).back();
  CHECK(last.skipped_steps > 0);
  CHECK(last.loss_scale == std::ldexp(65536, -static_cast<int>(last.skipped_steps)));
}

TEST_CASE("progress follows the schedule and counts down") {
  ToyTask task;
  const std::vector<Progress> reports = all_progress(task, {.epochs = 2, .lr = 6, .warmup = 0.25});
  std::vector<double> rates;
  for (const Progress& progress : reports) {
    rates.push_back(progress.lr);
    CHECK(progress.epoch == (progress.step + 3) / 4);
    CHECK(progress.total_steps == 8);
    CHECK(progress.examples_per_second > 0);
    CHECK((progress.seconds_left > 0) == (progress.step < 8));
  }
  check_close(tensor(rates), tensor({0, 3, 6, 5, 4, 3, 2, 1}));
}

TEST_CASE("the limits decide the length, and evaluations are spaced unless the user counts epochs") {
  using Steps = std::vector<int64_t>;
  CHECK(evaluated_steps({.epochs = 3}, 100) == Steps{4, 8, 12});
  CHECK(evaluated_steps({.epochs = 3, .max_steps = 6}) == Steps{4, 6});
  CHECK(evaluated_steps({.epochs = 3, .eval_every = 2}) == Steps{8, 12});
  CHECK(evaluated_steps({.max_steps = 110}) == Steps{52, 104, 110});
  CHECK(evaluated_steps({}) == Steps{12});
  CHECK(evaluated_steps({}, 61) == Steps{52, 64});
}

TEST_CASE("the folder keeps the best model, and the later of two equals") {
  for (const bool higher : {true, false}) {
    const TempDir out;
    ToyTask task;
    std::vector<Tensor> weights;
    task.extras.higher_is_better = higher;
    task.score = [&] {
      CHECK_FALSE(task.model->is_training());
      CHECK_FALSE(is_grad_enabled());
      weights.push_back(task.model->weight.clone());
      return (higher ? 1 : -1) * std::vector{2.0, 5.0, 5.0, 3.0}[weights.size() - 1];
    };
    const Progress result = train::fit(task, {.out = out.path(), .recipe = {.epochs = 4}});
    CHECK(result.best_step == 12);
    CHECK(result.best_score.value_or(0) == (higher ? 5 : -5));
    CHECK(equal(safetensors::load(out.path("toy.safetensors")).tensors.at("weight"), weights[2]));
  }
}

TEST_CASE("divergence is an error, and the last checkpoint stays as it was") {
  const std::pair<std::function<Tensor(const Tensor&)>, const char*> faults[] = {
      {[](const Tensor& loss) { return loss * std::nan(""); }, "training diverged: the loss is NaN after 4 steps"},
      {[](const Tensor& loss) { return sqrt(loss * 0); }, "the gradients are not finite"},
      {[](const Tensor& loss) { return loss * 1e4; }, "the loss has grown"},
  };
  for (const auto& fault : faults) {
    const TempDir out;
    ToyTask task;
    task.alter_loss = [&](const Tensor& loss) {
      return task.model->batches_seen.item<int>() > 4 ? fault.first(loss) : loss;
    };
    check_throws([&] { train::fit(task, {.out = out.path(), .recipe = {.epochs = 3}}); }, fault.second);
    CHECK(safetensors::load(out.path("checkpoint.safetensors")).tensors.at("history.step").item<int>() == 4);
  }
}

TEST_CASE("a bad recipe is refused") {
  const TempDir out;
  const auto refused = [&](const Recipe& recipe, const char* part) {
    check_throws([&] { fit_toy({.out = out.path(), .recipe = recipe}); }, part);
  };
  refused({.epochs = 0}, "epochs must be from 1");
  refused({.batch_size = -2}, "batch_size must be from 1");
  refused({.optimizer = "lion"}, "no optimizer \"lion\"");
  refused({.lr = -1}, "lr must be finite");
  refused({.schedule = "step"}, "no schedule \"step\"");
  refused({.warmup = 2}, "warmup");
  refused({.precision = kInt8}, "precision");
  CHECK(out.names().empty());
}

}  // namespace
}  // namespace wick::test
