// A problem of your own on wick's training loop, which adds schedules, checkpoints, resuming and a report. It leaves
// them in the folder sine-run.
#include <wick/train/fit.h>
#include <wick/wick.h>

#include <iostream>

using namespace wick;

namespace {

struct SineTask : train::Task {
  train::Plan plan(const train::Settings& /*resumed*/) override {
    return {.examples = inputs.size(0),
            .recipe = {.epochs = 40, .eval_every = 10, .lr = 0.02},
            .higher_is_better = false,
            .model_files = {"model.safetensors"},
            .score_name = "squared error"};
  }

  nn::Module& build_model(Device /*device*/) override {
    return model.emplace(nn::Linear(1, 32), nn::Tanh(), nn::Linear(32, 1));
  }

  // The loss is a sum, and the loop divides it by the count.
  train::Batch load(const std::vector<int64_t>& examples, uint64_t /*key*/) override {
    const Tensor x = index_select(inputs, 0, tensor(examples));
    return {.count = x.numel(), .loss = [this, x] { return mse_loss(model->forward(x), sin(x), Reduction::kSum); }};
  }

  double evaluate() override { return mse_loss(model->forward(held_out), sin(held_out)).item<double>(); }

  void save_model(const std::string& folder) override {
    safetensors::save(folder + "/model.safetensors", model->state_dict());
  }

  Tensor inputs = linspace(-3, 3, 256).unsqueeze(1);
  Tensor held_out = linspace(-2.9, 2.9, 50).unsqueeze(1);
  std::optional<nn::Sequential> model;
};

}  // namespace

int main() {
  SineTask task;
  const double error = train::fit(task, {.out = "sine-run", .overwrite = true}).best_score.value_or(1);
  std::cout << "the squared error is " << error << "; see sine-run/report.html\n";
  return error < 0.01 ? 0 : 1;
}
