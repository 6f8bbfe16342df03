// Each allocation of an optimizer's step, a load or a move fails in turn, and must leave everything as it was.
#include <torch/torch.h>

#include <new>
#include <sstream>

#include "tests/allocation/faults.h"
#include "tests/support/check.h"
#include "wick/nn.h"
#include "wick/optim.h"

namespace wick::test {
namespace {

// A change to new objects, and all that it could alter as bytes.
struct Trial {
  std::function<void()> change;
  std::function<std::string()> bytes;
};

void check_all_or_none(const std::function<Trial()>& make) {
  const auto fresh = [&] { return manual_seed(1), make(); };
  const Trial undisturbed = fresh();
  const std::string before = undisturbed.bytes();
  undisturbed.change();
  const std::string after = undisturbed.bytes();
  REQUIRE((before != after));
  int64_t failures = 0;
  int64_t halfway = 0;
  for (const Memory kind : {Memory::kTensors, Memory::kHeap}) {
    for (int64_t number = 0; number == 0 || Fault::struck(); ++number) {
      const Trial trial = fresh();
      bool intact = true;
      if (fails_under(kind, number, trial.change)) {
        ++failures;
        intact = trial.bytes() == before;
        trial.change();
      }
      if (!intact || trial.bytes() != after) ++halfway;
    }
  }
  CHECK(failures > 0);
  CHECK(halfway == 0);
}

template <class Value>
std::string saved(const Value& value) {
  std::ostringstream stream;
  torch::save(value, stream);
  return stream.str();
}

std::vector<Tensor> with_gradients(std::vector<Tensor> parameters) {
  for (const Tensor& parameter : parameters) parameter.requires_grad_().mutable_grad() = randn_like(parameter);
  return parameters;
}

std::string bytes_of(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> all = parameters;
  for (const Tensor& parameter : parameters) all.push_back(parameter.grad());
  return saved(all);
}

template <class Optimizer, class Options>
void check_step(const Options& options) {
  for (const int earlier_steps : {0, 1}) {
    check_all_or_none([&]() -> Trial {
      const auto parameters = with_gradients({randn(3), randn({4, 2}).t(), randn(2, kBFloat16), randn(5, kFloat64)});
      const auto optimizer = std::make_shared<Optimizer>(parameters, options);
      if (earlier_steps > 0) optimizer->step();
      return {[=] { optimizer->step(); }, [=] { return bytes_of(parameters) + saved(*optimizer); }};
    });
  }
}

TEST_CASE("RMSprop's step is all or none") {
  check_step<torch::optim::RMSprop>(torch::optim::RMSpropOptions().momentum(0.5).centered(true).weight_decay(0.1));
}

TEST_CASE("Adagrad's step is all or none") {
  check_step<torch::optim::Adagrad>(torch::optim::AdagradOptions().initial_accumulator_value(2).weight_decay(0.1));
}

TEST_CASE("the steps of torch's SGD and Adam are all or none") {
  check_step<torch::optim::SGD>(torch::optim::SGDOptions(0.1).momentum(0.5));
  check_step<torch::optim::Adam>(torch::optim::AdamOptions(0.1).amsgrad(true));
}

TEST_CASE("a scaler never unscales a gradient twice when its step is tried again") {
  int64_t failures = 0;
  for (int64_t number = 0; number == 0 || Fault::struck(); ++number) {
    const Tensor weight = zeros(1).requires_grad_();
    optim::SGD optimizer({weight}, {.lr = 1});
    optim::GradScaler scaler({.init_scale = 4});
    scaler.scale(sum(weight)).backward();
    if (!fails_under(Memory::kHeap, number, [&] { scaler.step(optimizer); })) continue;
    ++failures;
    try {
      scaler.step(optimizer);
    } catch (const Error&) {
      optimizer.zero_grad();
      scaler.scale(sum(weight)).backward();
      scaler.step(optimizer);
    }
    CHECK(weight.item<double>() == -1);
  }
  CHECK(failures > 0);
}

torch::nn::Sequential two_layers() {
  torch::nn::Sequential model(torch::nn::Linear(2, 3), torch::nn::Linear(3, 1));
  with_gradients(model->parameters());
  return model;
}

TEST_CASE("torch::load of a module is all or none") {
  torch::nn::Sequential narrow = two_layers();
  narrow->to(kBFloat16);
  const std::string file = saved(narrow);
  check_all_or_none([&]() -> Trial {
    auto model = two_layers();
    return {[model, &file]() mutable { torch::load(model, file.data(), file.size()); },
            [=] { return bytes_of(model->parameters()); }};
  });
}

TEST_CASE("torch::load of an optimizer is all or none") {
  torch::optim::Adam trained(with_gradients({randn(3)}), 0.5);
  trained.step();
  const std::string file = saved(trained);
  check_all_or_none([&]() -> Trial {
    const auto optimizer = std::make_shared<torch::optim::Adam>(std::vector{randn(3)});
    return {[optimizer, &file] { torch::load(*optimizer, file.data(), file.size()); },
            [=] { return saved(*optimizer); }};
  });
}

TEST_CASE("Module::to is all or none, in both interfaces") {
  check_all_or_none([]() -> Trial {
    auto model = two_layers();
    return {[=]() mutable { model->to(kBFloat16); }, [=] { return bytes_of(model->parameters()); }};
  });
  check_all_or_none([]() -> Trial {
    const auto model = std::make_shared<nn::Sequential>(nn::Linear(2, 3), nn::Linear(3, 1));
    with_gradients(model->parameters());
    return {[=] { model->to(kBFloat16); }, [=] { return bytes_of(model->parameters()); }};
  });
}

TEST_CASE("load_state_dict is all or none") {
  const NamedTensors state{{"weight", ones({3, 2}, kBFloat16)}, {"bias", ones(3, kFloat64)}};
  check_all_or_none([&]() -> Trial {
    const auto model = std::make_shared<nn::Linear>(2, 3);
    return {[model, &state] { model->load_state_dict(state); }, [=] { return saved(model->parameters()); }};
  });
}

}  // namespace
}  // namespace wick::test
