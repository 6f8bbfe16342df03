// Recording and replaying, on graphs of one node that does what each test needs.
#include <atomic>
#include <cmath>
#include <thread>

#include "onnx/plan/arena.h"
#include "onnx/plan/engine.h"
#include "runtime/op.h"
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

using Tensors = std::vector<Tensor>;
using Function = std::function<Tensors(const Tensors&)>;

class Planned {
 public:
  Planned(int takes, int gives, Function function)
      : function_(std::move(function)), engine_(program(takes, gives), {}) {}

  // Checks that a run gives the bits of the function itself, and says whether it was replayed.
  bool replays(const Tensors& inputs) {
    const int before = interpreted;
    engine_.run(inputs, outputs);
    const Tensors expected = function_(inputs);
    REQUIRE(outputs.size() == expected.size());
    for (size_t i = 0; i < expected.size(); ++i) {
      CHECK(outputs[i].dtype() == expected[i].dtype());
      CHECK(outputs[i].is_contiguous());
      check_close(outputs[i], expected[i], 0, 0);
    }
    return interpreted == before;
  }

  // How many of `count` runs on fresh inputs are replayed. All but the first two can be.
  int replays_of(int count, const std::function<Tensors()>& make) {
    int replayed = 0;
    for (int run = 0; run < count; ++run) replayed += replays(make()) ? 1 : 0;
    return replayed;
  }

  const onnx::Engine& engine() const { return engine_; }

  std::atomic<int> interpreted = 0;
  Tensors outputs;

 private:
  onnx::Program program(int inputs, int results) {
    onnx::Program made;
    onnx::Node node{.name = "it", .type = "Test"};
    for (int i = 0; i < inputs; ++i) node.inputs.push_back(made.add_value("x"));
    for (int i = 0; i < results; ++i) node.outputs.push_back(made.add_value("y"));
    node.run = [this](onnx::Call& call) {
      ++interpreted;
      const Tensors values = function_(call.tensors());
      for (size_t i = 0; i < values.size(); ++i) call.set(values[i], i);
    };
    made.graph = {node.inputs, node.outputs, {node}};
    made.inputs.resize(inputs);
    made.outputs.resize(results);
    return made;
  }

  Function function_;
  onnx::Engine engine_;
};

Tensors matrix() { return {randn({5, 7})}; }

int64_t kernel_calls(const std::function<void()>& work) {
  const Profiler profiler;
  work();
  int64_t calls = 0;
  for (const ProfileRow& row : profiler.rows()) calls += row.calls;
  return calls;
}

TEST_CASE("a plan gives the interpreter's bits with every kind of kernel") {
  const Tensor filters = randn({4, 3, 3, 3}), weight = randn({6, 8}), mean = randn(4), variance = rand(4) + 1;
  Planned planned(2, 8, [&](const Tensors& x) -> Tensors {
    const Tensor image = batch_norm(conv2d(x[0], filters), mean, variance, mean, variance, false);
    const Tensor rows = layer_norm(linear(image, weight), 6);
    return {max_pool2d(image, 2),
            avg_pool2d(image, 2),
            scaled_dot_product_attention(rows, rows, rows),
            softmax(cumsum(rows, 1), 2),
            argmax(rows, 2),
            rows.argsort(),
            index_select(rows, 3, x[1]).sum(1),
            cross_entropy(rows[0][0].slice(0, 0, 3), x[1])};
  });
  CHECK(planned.replays_of(6, [] { return Tensors{randn({2, 3, 10, 10}), randint(6, 3)}; }) == 4);
}

TEST_CASE("a plan drops the kernels that depend on no input") {
  const Tensor weight = randn({7, 7});
  Planned planned(1, 1, [&](const Tensors& x) -> Tensors {
    const Tensor length = tensor(x[0].sizes().vec()).sum() / 12;
    return {x[0] + exp(weight).sum(0) * length.item<double>()};
  });
  CHECK(planned.replays_of(3, matrix) == 1);
  const Tensors inputs = matrix();
  CHECK(kernel_calls([&] { planned.engine().run(inputs, planned.outputs); }) == 1);
}

TEST_CASE("a plan makes a buffer anew if constants and inputs both go into it") {
  Planned planned(1, 3, [](const Tensors& x) -> Tensors {
    const Tensor padded = full({9, 7}, 2.0);
    padded.slice(0, 2, 7).add_(x[0]);
    const Tensor step = ones(7);
    const Tensor early = x[0] * step;
    step.add_(1);
    return {padded + 1, early + step, cat({ones({1, 7}), x[0], zeros({1, 7})})};
  });
  CHECK(planned.replays_of(5, matrix) == 3);
}

TEST_CASE("outputs that are inputs, weights, shapes or each other get memory of their own") {
  const Tensor weight = randn(3), before = weight.clone();
  Planned planned(1, 7, [&](const Tensors& x) -> Tensors {
    const Tensor y = x[0] * 2;
    return {x[0], weight, tensor({5, 7}), y, y, y.t(), x[0].slice(0, 5)};
  });
  for (int run = 0; run < 5; ++run) {
    const Tensors inputs = matrix();
    CHECK(planned.replays(inputs) == (run >= 2));
    CHECK_FALSE(planned.outputs[0].is_alias_of(inputs[0]));
    CHECK_FALSE(planned.outputs[3].is_alias_of(planned.outputs[4]));
    for (const Tensor& output : planned.outputs) output.zero_();
  }
  check_close(weight, before);
}

TEST_CASE("an old output is written again only if nothing else refers to it") {
  Planned planned(1, 1, [](const Tensors& x) -> Tensors { return {x[0].flip(0) + x[0] * 2}; });
  CHECK(planned.replays_of(3, matrix) == 1);
  const void* address = planned.outputs[0].data_ptr();
  CHECK(planned.replays(matrix()));
  CHECK(planned.outputs[0].data_ptr() == address);

  const Tensor kept = planned.outputs[0][1], values = kept.clone();
  CHECK(planned.replays(matrix()));
  check_close(kept, values);

  Planned flipping(1, 1, [](const Tensors& x) -> Tensors { return {x[0].t().contiguous()}; });
  Tensors state = {randn({40, 40})};
  const Tensor first = state[0].clone();
  for (int run = 0; run < 6; ++run) flipping.engine().run(state, state);
  CHECK(flipping.interpreted == 2);
  check_close(state[0], first);
}

TEST_CASE("inputs that shared memory in the recording may part, and other strides get another plan") {
  Planned planned(2, 1, [](const Tensors& x) -> Tensors { return {x[0] - 2 * x[1]}; });
  const Tensor both = randn({4, 4});
  CHECK(planned.replays_of(3, [&] { return Tensors{both, both}; }) == 1);
  CHECK(planned.replays({randn({4, 4}), randn({6, 4}).slice(0, 2)}));
  CHECK(planned.replays_of(4, [] { return Tensors{randn({4, 9}).slice(1, 1, 9, 2), randn(4).expand({4, 4})}; }) == 2);
  CHECK(planned.replays({both, both}));
}

TEST_CASE("a value that the host has read guards the plan") {
  Planned planned(2, 1, [](const Tensors& x) -> Tensors { return {(x[1] > 0).item<bool>() ? x[0] + 1 : x[0].sum()}; });
  CHECK(planned.replays_of(8, [] { return Tensors{randn(3), rand({}) + 1}; }) == 6);
  CHECK(planned.replays_of(8, [] { return Tensors{randn(3), -rand({})}; }) == 5);
}

TEST_CASE("a plan that always misses is recorded ever more rarely") {
  Planned planned(1, 1, [](const Tensors& x) -> Tensors { return {x[0] * x[0].sum().item<double>()}; });
  CHECK(planned.replays_of(30, matrix) == 0);
  const Tensors same = matrix();
  CHECK(planned.replays_of(30, [&] { return same; }) == 0);
  CHECK(planned.replays_of(80, [&] { return same; }) > 0);
}

TEST_CASE("an index out of range stops a replayed run as it stops the interpreter") {
  const Tensor table = randn({10, 4});
  Planned planned(1, 1, [&](const Tensors& x) -> Tensors { return {embedding(table, x[0])}; });
  for (const int64_t bad : {10, -1}) {
    CHECK(planned.replays_of(8, [] { return Tensors{randint(10, 50)}; }) == 6);
    const Tensor indices = cat({randint(10, 49), tensor(std::vector{bad})});
    check_throws([&] { planned.engine().run({indices}, planned.outputs); }, "is out of range for size 10");
  }
}

struct UnlistedArgs {
  const float* in;
  float* out;
};

TEST_CASE("what a recording cannot follow stays with the interpreter") {
  static constexpr kernels::Variant<UnlistedArgs> kVariants[] = {
      {kernels::Backend::kReference, [](const kernels::Context&, const UnlistedArgs& args) { *args.out = *args.in; }}};
  const Tensor kept = zeros({5, 7});
  const Function functions[] = {
      [](const Tensors& x) -> Tensors {
        return {nonzero(x[0].repeat({9, 1}) > 0)};
      },
      [](const Tensors& x) -> Tensors {
        return {tensor({1.0, 2.0}).add_(x[0].sum())};
      },
      [](const Tensors& x) -> Tensors { return {full(1, input(x[0])[3])}; },
      [&](const Tensors& x) -> Tensors { return {kept.copy_(x[0]) + 1}; },
      [](const Tensors& x) -> Tensors {
        std::vector<float> temporary(7, 3);
        return {x[0] + from_blob(temporary.data(), 7)};
      },
      [](const Tensors& x) -> Tensors {
        const Tensor y = empty(1);
        Op("test", y).run(kernels::Kernel<UnlistedArgs>{"unlisted", kVariants},
                          {static_cast<const float*>(input(x[0]).data), static_cast<float*>(output(y).data)});
        return {y};
      }};
  for (const Function& function : functions) CHECK(Planned(1, 1, function).replays_of(10, matrix) == 0);
}

TEST_CASE("random values are drawn anew in each run") {
  Planned planned(1, 1, [](const Tensors& x) -> Tensors { return {x[0] + randperm(1000).slice(0, 0, 7)}; });
  const Tensors inputs = matrix();
  for (uint64_t seed = 0; seed < 5; ++seed) {
    manual_seed(seed);
    planned.engine().run(inputs, planned.outputs);
    manual_seed(seed);
    check_close(planned.outputs[0], inputs[0] + randperm(1000).slice(0, 0, 7));
  }
}

TEST_CASE("a plan is for the modes in which it was recorded") {
  const Tensor weight = randn({3, 7});
  Planned planned(1, 1, [&](const Tensors& x) -> Tensors { return {log(linear(x[0], weight) + 100)}; });
  CHECK(planned.replays_of(3, matrix) == 1);
  CHECK(autocast(kBFloat16, [&] { return planned.replays_of(3, matrix); }) == 1);
  CHECK(planned.replays(matrix()));
  const Tensors not_numbers = {full({5, 7}, NAN)};
  const AnomalyGuard anomalies;
  check_throws([&] { planned.engine().run(not_numbers, planned.outputs); }, "NaN");
}

TEST_CASE("plans share their arena, and only the latest are kept") {
  Planned planned(1, 1, [](const Tensors& x) -> Tensors { return {(sin(x[0]) + cos(x[0])).sum()}; });
  const int64_t before = memory_stats().allocated;
  for (int64_t size = 1040; size > 1000; --size)
    CHECK(planned.replays_of(3, [&] { return Tensors{randn(size)}; }) == 1);
  CHECK(memory_stats().allocated - before < 4 * 1040 * 4);
  CHECK(planned.replays({randn(1020)}));
  CHECK_FALSE(planned.replays({randn(1040)}));
}

TEST_CASE("a memory limit that the interpreter meets is met with plans too") {
  Planned planned(1, 1, [](const Tensors& x) -> Tensors {
    Tensor y = x[0].sum();
    for (int i = 0; i < 8; ++i) y = y + ones(1 << 18).sum();
    return {y};
  });
  empty_cache();
  set_memory_limit(memory_stats().reserved + (3 << 20));
  const int replayed = planned.replays_of(4, matrix);
  set_memory_limit(0);
  CHECK(replayed == 0);
  CHECK(planned.replays_of(8, matrix) > 0);
}

TEST_CASE("threads replay a plan at once") {
  const Tensor weight = randn({64, 64});
  const Function function = [&](const Tensors& x) -> Tensors { return {linear(tanh(linear(x[0], weight)), weight)}; };
  const Planned planned(1, 1, function);
  std::atomic<int> wrong = 0;
  const auto work = [&] {
    Tensors outputs;
    for (int run = 0; run < 100; ++run) {
      const Tensors inputs = {randn({20 + run % 2, 64})};
      planned.engine().run(inputs, outputs);
      if (!equal(outputs[0], function(inputs)[0])) ++wrong;
    }
  };
  std::thread threads[] = {std::thread(work), std::thread(work), std::thread(work)};
  for (std::thread& thread : threads) thread.join();
  CHECK(wrong == 0);
  CHECK(planned.interpreted < 300);
}

TEST_CASE("the profiler lists a node whether it is interpreted or replayed") {
  Planned planned(1, 1, [](const Tensors& x) -> Tensors { return {exp(x[0]) + 1}; });
  const Profiler profiler;
  CHECK(planned.replays_of(5, matrix) == 3);
  REQUIRE(profiler.spans().size() == 1);
  CHECK(profiler.spans()[0].name == "Test it");
  CHECK(profiler.spans()[0].calls == 5);
  CHECK(profiler.span_table().find("Test it      5") != std::string::npos);
}

TEST_CASE("buffers that live at the same time never meet in the arena") {
  std::vector<onnx::Lifetime> chain = {{100, 0, 1}, {100, 1, 2}, {100, 2, 3}, {0, 3, 3}};
  CHECK(onnx::lay_out(chain) == 256);

  const std::vector<int64_t> numbers = randint(1000, 3 * 200).to_vector<int64_t>();
  std::vector<onnx::Lifetime> buffers;
  for (size_t i = 0; i < numbers.size(); i += 3) {
    const auto first = static_cast<size_t>(numbers[i + 1] / 10);
    buffers.push_back({numbers[i], first, first + numbers[i + 2] % 20});
  }
  const int64_t total = onnx::lay_out(buffers);
  int faults = 0;
  for (const onnx::Lifetime& a : buffers) {
    faults += a.offset % 64 != 0 || a.offset + a.bytes > total;
    for (const onnx::Lifetime& b : buffers) {
      faults +=
          &a != &b && a.first <= b.last && b.first <= a.last && a.offset <= b.offset && b.offset < a.offset + a.bytes;
    }
  }
  CHECK(faults == 0);
}

}  // namespace
}  // namespace wick::test
