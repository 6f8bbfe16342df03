// A small ONNX classifier of 3 x 4 x 4 images, and examples that it can learn.
#pragma once

#include "tests/support/onnx_builder.h"
#include "wick/factories.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick::test {

// It maps "x" to two classes. `ending` is an operator for after the last layer, such as "Softmax".
inline std::string onnx_classifier(int64_t batch = -1, const std::string& ending = "Identity") {
  manual_seed(1);
  OnnxGraph g;
  const std::string filters = g.weight(randn({8, 3, 3, 3}) * 0.2, "stem.weight");
  const std::string features = g.node("Relu", {g.node("Conv", {g.input("x", {batch, 3, 4, 4}), filters})});
  const std::string rows = g.node("Reshape", {features, g.weight(tensor(std::vector<int64_t>{batch, 32}))});
  const std::string weight = g.weight(randn({2, 32}) * 0.1, "head.weight");
  g.node_into({"y"}, ending, {g.node("Gemm", {rows, weight, g.weight(zeros(2), "head.bias")}, {{"transB", 1}})});
  g.output("y", {batch, 2});
  return g.model();
}

// An image's class, below `classes`, is its brightest channel.
inline NamedTensors onnx_examples(int64_t count, int64_t classes = 2) {
  manual_seed(count);
  const Tensor labels = randint(classes, {count});
  const Tensor bright = (labels.view({-1, 1}) == arange(3)).to(kFloat32).view({-1, 3, 1, 1});
  return {{"x", randn({count, 3, 4, 4}) * 0.5 + bright}, {"target", labels}};
}

}  // namespace wick::test
