// What comparing results does not show of the operators on shapes, indices and loops: views, order, memory, gradients.
#include "onnx/file/reader.h"
#include "onnx/interpreter.h"
#include "tests/support/check.h"
#include "tests/support/onnx_builder.h"
#include "wick/onnx.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::test {
namespace {

// The result as the graph's last node leaves it, which Model::run() would copy.
Tensor interpret(const OnnxGraph& g, const std::vector<Tensor>& inputs) {
  onnx::Program program = onnx::read_program(onnx::Source::copy(g.model()));
  onnx::prepare(program, onnx::all_operators());
  onnx::check_supported(program);
  return onnx::Interpreter(std::move(program), {}).run(inputs)[0];
}

Tensor apply(const std::string& type, const std::vector<Tensor>& inputs,
             const std::vector<OnnxAttribute>& attributes = {}) {
  OnnxGraph g;
  Names names;
  for (const Tensor& x : inputs) names.push_back(g.input("x" + std::to_string(names.size()), x.sizes(), x.dtype()));
  g.output(g.node(type, names, attributes));
  return interpret(g, inputs);
}

// An endless loop, each step of which gives the outer value x.
OnnxGraph loop_over(const Shape& shape) {
  OnnxGraph body, g;
  body.input("step", {}, kInt64);
  body.output(body.input("goes", {}, kBool), kBool);
  body.output(body.node("Identity", {"x"}));
  const std::string trips = g.input("trips", {}, kInt64);
  g.input("x", shape);
  g.output(g.node("Loop", {trips, ""}, {{"body", body}}));
  return g;
}

TEST_CASE("shapes and slices are views") {
  const Tensor x = randn({2, 1, 6});
  CHECK(apply("Reshape", {x, tensor({3, -1})}).is_alias_of(x));
  CHECK(apply("Squeeze", {x}).is_alias_of(x));
  CHECK(apply("Transpose", {x}).is_alias_of(x));
  CHECK(apply("Expand", {x, tensor({5, 1})}).is_alias_of(x));
  CHECK(apply("Slice", {x, tensor({1, 0}), tensor({2, 1})}).is_alias_of(x));
  CHECK(apply("Gather", {x, tensor(1)}).is_alias_of(x));
  CHECK(apply("Pad", {x, tensor({0, 0, -1, 0, 0, -2})}).is_alias_of(x));
  CHECK(apply("Dropout", {x}).is_alias_of(x));
}

TEST_CASE("what is channels-last stays so when it is joined, cut and padded") {
  const Tensor x = randn({2, 4, 3, 5}).contiguous(MemoryFormat::ChannelsLast);
  const auto is_so = [](const Tensor& y) { return y.is_contiguous(MemoryFormat::ChannelsLast); };
  CHECK(is_so(apply("Concat", {randn({2, 2, 3, 5}), x}, {{"axis", 1}})));
  CHECK(is_so(apply("Slice", {x, tensor({-1, -1}), tensor({-9, 0}), tensor({1, 3}), tensor({-1, -2})})));
  CHECK(is_so(apply("DepthToSpace", {cat({x, x}, 1)}, {{"blocksize", 2}})));
  for (const char* mode : {"constant", "reflect", "edge", "wrap"}) {
    CHECK(is_so(apply("Pad", {x, tensor({0, 1, 2, 0, 0, 0, 1, 1})}, {{"mode", mode}})));
  }
  const Tensor sound = randn({1, 9, 4}).mT();
  CHECK(apply("Concat", {sound, sound}, {{"axis", 2}}).mT().is_contiguous());
}

TEST_CASE("the memory limit stops an endless loop, which leaves nothing behind") {
  const auto model = onnx::Model::from_bytes(loop_over(16).model());
  const Tensor x = randn(16);
  const auto run = [&](int64_t trips) { return model.run({{"trips", tensor(trips)}, {"x", x}}).begin()->second; };
  check_close(run(1500), x.expand({1500, 16}));
  empty_cache();
  const int64_t before = memory_stats().allocated;
  set_memory_limit(memory_stats().reserved + (4 << 20));
  CHECK_THROWS_AS(run(INT64_MAX), OutOfMemory);
  set_memory_limit(0);
  CHECK(memory_stats().allocated <= before);
  check_close(run(2), x.expand({2, 16}));
}

TEST_CASE("gradients flow through loops, scatters and padding") {
  const auto gradient = [](const Tensor& y, const Tensor& x) {
    x.mutable_grad() = Tensor();
    sum(y).backward();
    return x.grad();
  };
  const Tensor x = tensor({2.0, 3.0, 5.0}).requires_grad_();
  check_close(gradient(interpret(loop_over(3), {tensor(4), x}), x), full(3, 4.0));
  check_close(gradient(apply("Pad", {x, tensor({2, 1})}, {{"mode", "reflect"}}), x), tensor({1.0, 3.0, 2.0}));
  // [7 x0 x2, 1 x1]
  const Tensor product = apply("ScatterElements", {tensor({7.0, 1.0}), tensor({0, 1, -2}), x}, {{"reduction", "mul"}});
  check_close(gradient(product, x), tensor({35.0, 1.0, 14.0}));
  const Tensor places = tensor(std::vector<int64_t>{-1}).view({1, 1});
  check_close(gradient(apply("ScatterND", {x, places, ones(1)}), x), tensor({1.0, 1.0, 0.0}));
}

TEST_CASE("a node without a seed draws anew from the default generator") {
  OnnxGraph g;
  g.output(g.node("RandomNormalLike", {g.input("x", 10000)}, {{"mean", 3.0}, {"scale", 2.0}}));
  auto model = onnx::Model::from_bytes(g.model());
  const Tensor x = zeros(10000);
  manual_seed(1);
  const Tensor first = model.forward(x);
  for (int run = 0; run < 4; ++run) CHECK(!equal(model.forward(x), model.forward(x)));
  manual_seed(1);
  CHECK(equal(model.forward(x), first));
  check_close(stack({mean(first), first.std()}), tensor({3.0, 2.0}), 0, 0.08);  // four standard errors
}

}  // namespace
}  // namespace wick::test
