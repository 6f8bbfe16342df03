// Checks the running average of the weights: its value, where it is used, and that a resumed run keeps it.
#include <cmath>

#include "tests/train/toy_task.h"

namespace wick::test {
namespace {

Tensor saved_weight(const TempDir& out) { return safetensors::load(out.path("toy.safetensors")).tensors.at("weight"); }

TEST_CASE("the average is scored and saved, and training goes on from the weights themselves") {
  ToyTask plain;
  std::vector<Tensor> path;
  const TempDir plain_out;
  train::fit(plain, {.out = plain_out.path(), .on_progress = [&](const train::Progress&) {
                       path.push_back(plain.model->weight.detach().clone());
                     }});

  // With a share of 1 all steps count alike, and with a half step t counts t times.
  for (const int power : {0, 1}) {
    Tensor expected = zeros({3, 4});
    double total = 0;
    for (size_t t = 1; t <= path.size(); ++t) {
      expected += path[t - 1] * std::pow(t, power);
      total += std::pow(t, power);
    }
    expected /= total;
    ToyTask task;
    const TempDir out;
    const train::Progress end =
        train::fit(task, {.out = out.path(), .recipe = {.eval_every = 3, .average = 1.0 / (1 + power)}});
    check_close(saved_weight(out), expected);
    CHECK(end.best_score.value_or(0) == saved_weight(out).sum().item<double>());
    CHECK(equal(task.model->weight, path.back()));
  }
}

TEST_CASE("a run with an average resumes to the same files, and only with that average") {
  const TempDir straight;
  fit_toy({.out = straight.path(), .recipe = {.average = 0.3}});
  for (const int64_t step : {0, 3, 4, 9}) {
    const TempDir broken;
    fit_toy(stopping_at(step, {.out = broken.path(), .recipe = {.average = 0.3}}));
    check_throws([&] { fit_toy({.out = broken.path(), .recipe = {.average = 0.5}, .resume = true}); }, "average");
    fit_toy({.out = broken.path(), .resume = true});
    CHECK(same_files(broken, straight));
  }
  const TempDir out;
  fit_toy(stopping_at(1, {.out = out.path()}));
  CHECK(fit_toy({.out = out.path(), .recipe = {.average = 0}, .resume = true}).step == 12);
  check_throws([&] { fit_toy({.out = out.path(), .recipe = {.average = 2}}); }, "average must be from 0 to 1");
}

}  // namespace
}  // namespace wick::test
