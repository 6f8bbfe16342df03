// Each allocation of a training step fails in turn, and the run must go on as if nothing had happened.
#include <new>

#include "tests/allocation/faults.h"
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

struct Network : nn::Module {
  virtual Tensor loss() = 0;
};

struct Transformer : Network {
  nn::Slot<nn::Layer> embed = add("embed", nn::Embedding(5, 8));
  nn::Slot<nn::TransformerEncoderLayer> block =
      add("block", nn::TransformerEncoderLayer(8, 2, {.dim_feedforward = 8, .dropout = 0.1}));
  nn::Slot<nn::Layer> head = add("head", nn::Linear(8, 5));

  Tensor loss() override {
    const Tensor tokens = tensor({1, 4, 2, 0, 3});
    const Tensor x = block->forward(embed(tokens), {.is_causal = true, .queries = Packing({3, 2})});
    return cross_entropy(head(x), tokens);
  }
};

// It also has a checkpoint, and a weight that is not contiguous, which an optimizer updates through a copy.
struct Cnn : Network {
  Tensor filters = register_parameter("filters", randn({4, 2, 3, 3}).contiguous(MemoryFormat::ChannelsLast));
  nn::Slot<nn::Layer> norm = add("norm", nn::BatchNorm2d(4));
  nn::Slot<nn::Layer> head = add("head", nn::Linear(16, 3));

  Tensor loss() override {
    const auto unit = [this](const Tensor& x) { return relu(norm(conv2d(x, filters))); };
    const Tensor x = max_pool2d(autograd::checkpoint(unit, randn({2, 2, 6, 6})), 2);
    return cross_entropy(head(x.flatten(1)), tensor({0, 2}));
  }
};

struct Setup {
  bool adamw;
  DType precision;
  int earlier_steps;
};

// The loop of docs/training.md.
class Run {
 public:
  Run(Network& network, const Setup& setup)
      : network_(network),
        precision_(setup.precision),
        parameters_(network.parameters()),
        optimizer_(make_optimizer(parameters_, setup.adamw)),
        schedule_(*optimizer_, optim::linear_schedule(0, 10)),
        scaler_({.init_scale = 256, .growth_interval = 2, .enabled = precision_ == kFloat16}) {}
  ~Run() { optimizer_->zero_grad(); }
  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;

  void step() {
    manual_seed(steps_);
    optimizer_->zero_grad();
    scaler_.scale(autocast(precision_, [&] { return network_.loss(); })).backward();
    scaler_.unscale_(*optimizer_);
    optim::clip_grad_norm_(parameters_, 0.1);
    scaler_.step(*optimizer_);
    scaler_.update();
    schedule_.step();
    ++steps_;
  }

  // The weights, and all that the optimizer, the schedule and the scaler remember.
  std::string bytes() const {
    std::string all;
    const auto add = [&all](const Tensor& values) {
      all.append(static_cast<const char*>(values.data_ptr()), values.nbytes());
    };
    for (const Tensor& parameter : parameters_) add(parameter);
    for (const NamedTensors& state : {optimizer_->state_dict(), schedule_.state_dict(), scaler_.state_dict()}) {
      for (const auto& entry : state) add(entry.second);
    }
    return all;
  }

 private:
  static std::unique_ptr<optim::Optimizer> make_optimizer(const std::vector<Tensor>& parameters, bool adamw) {
    if (adamw) return std::make_unique<optim::AdamW>(parameters, optim::AdamWOptions{.lr = 0.01});
    return std::make_unique<optim::SGD>(parameters, optim::SGDOptions{.lr = 0.1, .momentum = 0.9});
  }

  Network& network_;
  DType precision_;
  std::vector<Tensor> parameters_;
  std::unique_ptr<optim::Optimizer> optimizer_;
  optim::LambdaLR schedule_;
  optim::GradScaler scaler_;
  uint64_t steps_ = 0;
};

// The allocator's tables are on the heap too, and have the same entries again only once its cache is empty.
std::pair<int64_t, int64_t> memory_in_use() {
  empty_cache();
  return {live_heap_blocks(), memory_stats().allocated};
}

void fail_each_allocation(Network& network, const Setup& setup, Memory kind) {
  const std::vector<Tensor> parameters = network.parameters();
  std::vector<Tensor> first;
  first.reserve(parameters.size());
  for (const Tensor& parameter : parameters) first.push_back(parameter.detach().clone());
  const auto begin = [&] {
    for (size_t i = 0; i < first.size(); ++i) parameters[i].detach().copy_(first[i]);
    auto run = std::make_unique<Run>(network, setup);
    for (int i = 0; i < setup.earlier_steps; ++i) run->step();
    return run;
  };
  auto run = begin();
  const std::string before = run->bytes();
  run->step();
  const std::string after = run->bytes();
  REQUIRE(before.compare(0, first[0].nbytes(), after, 0, first[0].nbytes()) != 0);  // the step was not skipped
  run.reset();

  int64_t failures = 0;
  for (int64_t number = 0; number == 0 || Fault::struck(); ++number) {
    const auto in_use = memory_in_use();
    run = begin();
    bool intact = true;
    if (fails_under(kind, number, [&] { run->step(); })) {
      ++failures;
      intact = run->bytes() == before;
      run->step();
    }
    const bool undisturbed = run->bytes() == after;
    run.reset();
    const bool leaked = memory_in_use() != in_use;
    INFO("allocation ", number);
    REQUIRE(intact);
    REQUIRE(undisturbed);
    REQUIRE_FALSE(leaked);
  }
  CHECK(failures > (kind == Memory::kHeap ? 200 : 20));
}

template <class Model>
void check_all_setups(Memory kind) {
  manual_seed(1);
  Model network;
  for (const bool adamw : {false, true}) {
    for (const DType precision : {kFloat32, kFloat16}) {
      for (const int earlier_steps : {0, 1}) {
        INFO(std::string(adamw ? "AdamW" : "SGD"), " in ", std::string(to_string(precision)), ", step ",
             earlier_steps + 1);
        fail_each_allocation(network, {adamw, precision, earlier_steps}, kind);
      }
    }
  }
}

TEST_CASE("a transformer's step survives the failure of each tensor") {
  check_all_setups<Transformer>(Memory::kTensors);
}
TEST_CASE("a transformer's step survives the failure of each new") { check_all_setups<Transformer>(Memory::kHeap); }
TEST_CASE("a CNN's step survives the failure of each tensor") { check_all_setups<Cnn>(Memory::kTensors); }
TEST_CASE("a CNN's step survives the failure of each new") { check_all_setups<Cnn>(Memory::kHeap); }

}  // namespace
}  // namespace wick::test
