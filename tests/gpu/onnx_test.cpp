// ONNX graphs on a GPU: with their fusions, node by node, and in training.
#include "wick/onnx.h"
#include "tests/gpu/gpu.h"
#include "tests/support/onnx_builder.h"

namespace wick::test {
namespace {

// Convolutions, a norm, attention and an LSTM, with shapes that are computed on the way.
std::string network() {
  OnnxGraph g;
  const auto integers = [&](const std::vector<int64_t>& values) { return g.weight(tensor(values)); };
  const auto list = [&] { return g.weight(rand(4) + 0.5); };
  const std::string x = g.input("x", {-1, 3, 4, 4});
  std::string y = g.node("Conv", {x, g.weight(randn({4, 3, 3, 3}) / 4)}, {{"pads", Shape{1, 0, 1, 2}}});
  y = g.node("HardSwish", {g.node("BatchNormalization", {y, list(), list(), list(), list()})});
  y = g.node("Add", {y, g.node("Conv", {y, g.weight(randn({4, 1, 1, 1})), list()}, {{"group", 4}})});
  y = g.node("MaxPool", {y}, {{"kernel_shape", Shape{2, 2}}, {"strides", Shape{2, 2}}});
  const std::string batch = g.node("Slice", {g.node("Shape", {x}), integers({0}), integers({1})});
  y = g.node("Reshape", {y, g.node("Concat", {batch, integers({-1, 4})}, {{"axis", 0}})});
  y = g.node("LayerNormalization", {y, list(), list()});
  const std::string scores = g.node("MatMul", {y, g.node("Transpose", {y}, {{"perm", Shape{0, 2, 1}}})});
  y = g.node("MatMul", {g.node("Softmax", {scores}), y});
  y = g.node("LSTM", {y, g.weight(randn({1, 8, 4})), g.weight(randn({1, 8, 2}))}, {{"hidden_size", 2}});
  g.output(g.node("Tanh", {g.node("MatMul", {y, g.weight(randn({2, 3}))})}));
  return g.model();
}

TEST_CASE("an ONNX graph gives the same results and gradients on a GPU as on the CPU") {
  NEEDS_GPUS(1);
  manual_seed(0);
  const std::string file = network();
  const Tensor x = randn({2, 3, 4, 4});
  auto on_cpu = onnx::Model::from_bytes(file);
  const Tensor expected = on_cpu(x);
  for (const bool optimize : {true, false}) {
    const Tensor actual = onnx::Model::from_bytes(file, {.device = kCUDA, .optimize = optimize})(x);
    CHECK(actual.is_cuda());
    check_close(actual, expected, 0, 1e-4);
  }

  auto on_gpu = onnx::Model::from_bytes(file, {.device = kCUDA});
  for (onnx::Model* model : {&on_cpu, &on_gpu}) {
    model->tune();
    sum((*model)(x)).backward();
  }
  const Tensors parameters = on_cpu.parameters();
  REQUIRE(parameters.size() == on_gpu.parameters().size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    const Tensor gradient = parameters[i].grad();
    check_close(on_gpu.parameters()[i].grad(), gradient, 0, 1e-4 * (1 + amax(abs(gradient)).item<double>()));
  }
}

}  // namespace
}  // namespace wick::test
