// The C API's training of ONNX models, with examples that the host brings for each step.
#include <numeric>
#include <utility>

#include "bindings/c/onnx.h"
#include "bindings/c/recipe.h"
#include "runtime/quote.h"
#include "train/onnx_examples.h"
#include "train/stepper.h"
#include "wick/system.h"

using namespace wick;
using namespace wick::c;

// To the stepper and the budget it is a task, of which they only load examples and ask for economies.
struct wick_onnx_trainer final : private train::Task {
 public:
  wick_onnx_trainer(std::shared_ptr<OnnxModel> model, train::Loss loss, const train::Recipe& recipe)
      : shared_(std::move(model)),
        loss_(loss),
        recipe_(train::complete(
            recipe, {}, {.examples = 1, .recipe = {.lr = train::default_onnx_lr(shared_->model, shared_->tune)}})),
        stepper_(shared_->model, recipe_, *recipe_.max_steps, team_, plan_memory(1)) {}

  // Gives the mean loss.
  double step(wick_tensor* const* inputs, int64_t input_count, const Tensor& target) {
    const std::lock_guard lock(shared_->mutex);
    onnx::Model& model = shared_->model;
    if (steps_ >= recipe_.max_steps) fail("step", "all ", steps_, " steps of the schedule have been taken");
    NamedTensors data = {{train::kTarget, target}};
    const std::vector<Tensor> tensors = read_inputs(model, inputs, input_count);
    for (size_t i = 0; i < tensors.size(); ++i) data[model.inputs()[i].name] = tensors[i];
    const train::OnnxExamples examples(model, loss_, train::TensorSet::of(data));
    examples_ = &examples;

    std::vector<int64_t> all(examples.size());
    std::iota(all.begin(), all.end(), 0);
    if (examples.size() > planned_count_ || memory_limit(shared_->device) != planned_limit_)
      plan_memory(examples.size());
    train::Window window(*this, all, examples.size(), 0, team_, budget_->fewest());
    try {
      const train::StepResult result = stepper_.step(window);
      ++steps_;
      return result.loss_sum / static_cast<double>(result.count);
    } catch (...) {
      model.zero_grad();
      planned_count_ = 0;  // it may have given up much for these examples alone
      throw;
    }
  }

 private:
  train::Plan plan(const train::Settings& /*resumed*/) override { return {.examples = 1}; }
  nn::Module& build_model(Device /*device*/) override { return shared_->model; }
  train::Batch load(const std::vector<int64_t>& some, uint64_t /*key*/) override {
    return examples_->load(some, checkpointing_);
  }
  int64_t pass_size(const std::vector<int64_t>& some) override { return examples_->pass_size(std::ssize(some)); }
  double evaluate() override { fail("trainer", "it has no data to score on"); }
  void save_model(const std::string& /*folder*/) override { fail("trainer", "the host saves the model"); }
  std::string economize() override { return std::exchange(checkpointing_, true) ? "" : train::kCheckpointing; }

  // Forgets the measures that earlier steps took. The budget stays at its address, where the stepper knows it.
  train::Budget& plan_memory(int64_t count) {
    checkpointing_ = false;
    planned_count_ = count;
    planned_limit_ = memory_limit(shared_->device);
    return budget_.emplace(static_cast<train::Task&>(*this), shared_->model, count, shared_->device, team_);
  }

  std::shared_ptr<OnnxModel> shared_;
  train::Loss loss_;
  train::Recipe recipe_;
  train::Team team_{std::nullopt};
  int64_t planned_count_ = 0;
  int64_t planned_limit_ = 0;
  bool checkpointing_ = false;
  std::optional<train::Budget> budget_;
  train::Stepper stepper_;
  int64_t steps_ = 0;
  const train::OnnxExamples* examples_ = nullptr;
};

wick_status wick_onnx_tune(wick_onnx* model, const wick_onnx_tuning* tuning) {
  return call([&] {
    OnnxModel& own = *given(model, "model")->shared;
    const wick_onnx_tuning wanted = read_sized(tuning, "tuning");
    const std::string_view name = or_default(wanted.tune, "all");
    if (name != "all" && name != "head" && name != "lora")
      misuse("tuning->tune is ", quote(name), ", not all, head or lora");
    if (name != "lora" && (wanted.rank != 0 || wanted.alpha != 0)) misuse("a rank and an alpha are only for lora");
    const onnx::Tune tune = name == "all" ? onnx::Tune::kAll : name == "head" ? onnx::Tune::kHead : onnx::Tune::kLora;
    const std::lock_guard lock(own.mutex);
    own.model.tune({.tune = tune,
                    .targets = or_default(wanted.targets, ""),
                    .classes = wanted.classes,
                    .rank = or_default(wanted.rank, onnx::Tuning().rank),
                    .alpha = wanted.alpha});
    own.tune = tune;
    own.output_sizes.front() = sizes_of(own.model.outputs().front());
  });
}

wick_status wick_onnx_trainer_create(wick_onnx* model, const char* loss, const wick_trainer_options* options,
                                     wick_onnx_trainer** trainer) {
  return call([&] {
    wick_onnx_trainer*& made = result(trainer, "trainer");
    const std::shared_ptr<OnnxModel>& shared = given(model, "model")->shared;
    const std::string_view name = given(loss, "loss");
    if (name != "cross-entropy" && name != "mse") misuse("loss is ", quote(name), ", not cross-entropy or mse");
    const std::lock_guard lock(shared->mutex);
    if (shared->model.parameters().empty()) misuse("no weight learns yet: call wick_onnx_tune() first");
    made = new wick_onnx_trainer(shared, name == "mse" ? train::Loss::kMse : train::Loss::kCrossEntropy,
                                 read_recipe(read_sized(options)));
  });
}

wick_status wick_onnx_train(wick_onnx_trainer* trainer, wick_tensor* const* inputs, int64_t input_count,
                            const wick_tensor* target, double* loss) {
  return call([&] {
    const double mean = given(trainer, "trainer")->step(inputs, input_count, given(target, "target")->values);
    if (loss != nullptr) *loss = mean;
  });
}

void wick_onnx_trainer_free(wick_onnx_trainer* trainer) { delete trainer; }
