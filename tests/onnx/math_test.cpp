// The gradients of the mathematical operators that are composed or have kernels of their own, and their integer edges.
// tests/interop/onnx_math_test.py compares the values with ONNX Runtime's.
#include <cmath>

#include "tests/support/check.h"
#include "tests/support/onnx_builder.h"
#include "wick/modes.h"
#include "wick/onnx/model.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick::test {
namespace {

struct OneNode {
  std::string type;
  std::vector<Tensor> inputs;
  std::vector<OnnxAttribute> attributes{};

  onnx::Model open() const {
    OnnxGraph g;
    Names names;
    for (const Tensor& x : inputs) names.push_back(g.input(std::to_string(names.size()), x.sizes(), x.dtype()));
    g.output(g.node(type, names, attributes), inputs[0].dtype());
    return onnx::Model::from_bytes(g.model(29), {.optimize = false});
  }

  Tensor run(const onnx::Model& model) const {
    std::vector<Tensor> outputs;
    model.run(inputs, outputs);
    return outputs[0];
  }

  Tensor run() const { return run(open()); }
};

Tensor normal(const Shape& shape) { return randn(shape, kFloat64); }
Tensor reals(const NestedList& values) { return tensor(values, kFloat64); }

// Against central differences, for each element of each input of floats.
void check_gradients(const OneNode& node) {
  INFO(node.type);
  const onnx::Model model = node.open();
  const Tensor weights = randn_like(node.run(model));
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (!node.inputs[i].is_floating_point()) continue;
    OneNode varied = node;
    const auto loss = [&](const Tensor& x) {
      varied.inputs[i] = x;
      return sum(varied.run(model) * weights);
    };
    const Tensor x = node.inputs[i];
    const Tensor leaf = x.clone().requires_grad_();
    loss(leaf).backward();
    std::vector<double> slopes;
    for (const Tensor& row : eye(x.numel(), kFloat64).unbind()) {
      const Tensor step = 1e-6 * row.view(x.sizes());
      slopes.push_back((loss(x + step) - loss(x - step)).item<double>() / 2e-6);
    }
    check_close(leaf.grad().flatten(), tensor(slopes), 1e-6, 1e-7);
  }
}

TEST_CASE("elementwise operators have the gradients of their values, at zero too") {
  manual_seed(1);
  for (const char* type : {"Asin", "Acos", "Atan", "Sinh", "Cosh", "Asinh", "Atanh", "HardSigmoid", "Swish", "Tan"}) {
    check_gradients({type, {reals({-0.9, -0.2, 0.0, 0.6})}});
  }
  for (const OneNode& node : std::vector<OneNode>{
           {"Acosh", {reals({1.1, 30.0})}},
           {"Selu", {normal(5)}},
           {"Shrink", {normal(5)}},
           {"PRelu", {normal({2, 3, 2}), normal({3, 1})}},
           {"Clip", {reals({-2, 0, 1, 3}), reals(-1), reals(2)}},
           {"Clip", {reals({-2, 0, 1, 3}), reals(2), reals(-1)}},
           {"Mod", {reals({{5.3}, {-5.3}}), reals({2, -1.5})}},
           {"Mod", {reals({{5.3}, {-5.3}}), reals({2, -1.5})}, {{"fmod", 1}}},
           {"Pow", {reals({0.5, 2}), reals(3)}},
           {"Mean", {normal(3), normal({2, 1}), normal(1)}},
           {"GeGLU", {normal(3), normal(3)}},
       }) {
    check_gradients(node);
  }
}

TEST_CASE("so have reductions, norms and products") {
  manual_seed(2);
  const Tensor x = normal({2, 4, 2});
  for (const OneNode& node : std::vector<OneNode>{
           {"ReduceProd", {x, tensor({0, 2})}},
           {"ReduceL2", {x, tensor({1, 2})}},
           {"CumProd", {reals({2, -3, 0, 4, 5}), tensor(0)}, {{"reverse", 1}}},
           {"LogCumSumExp", {x}, {{"axis", 1}}},
           {"GroupNormalization", {x, normal(4), normal(4)}, {{"num_groups", 2}}},
           {"LayerNormalization", {x, normal(2), normal({4, 1})}, {{"axis", 1}}},
           {"LpNormalization", {x}},
           {"MeanVarianceNormalization", {x}, {{"axes", Shape{0, 1}}}},
           {"LRN", {x}, {{"size", 2}, {"alpha", 0.5}}},
           {"Det", {normal({2, 3, 3})}},
           {"Einsum", {normal({2, 3, 3}), normal({1, 3})}, {{"equation", "...ii,...i->..."}}},
       }) {
    check_gradients(node);
  }
}

TEST_CASE("integer division rounds towards zero, is exact beyond 2^53, and never traps") {
  const Tensor a = tensor({int64_t{-7}, INT64_MIN, INT64_MAX, INT64_MAX});
  const Tensor b = tensor({2, -1, 3, -10});
  CHECK(equal(OneNode{"Div", {a, b}}.run(), tensor({int64_t{-3}, INT64_MIN, INT64_MAX / 3, INT64_MAX / -10})));
  CHECK(equal(OneNode{"Mod", {a, b}}.run(), tensor({1, 0, 1, -3})));
  CHECK(equal(OneNode{"Mod", {a, b}, {{"fmod", 1}}}.run(), tensor({-1, 0, 1, 7})));
  check_throws([&] { OneNode{"Div", {a, tensor(0)}}.run(); }, "an integer is divided by zero");
}

TEST_CASE("an empty input with a huge dimension takes no time") {
  const Tensor x = empty({int64_t{1} << 40, 0});
  for (const OneNode& node : std::vector<OneNode>{{"Softmax", {x}},
                                                  {"CumSum", {x, tensor(0)}},
                                                  {"LogCumSumExp", {x}},
                                                  {"ReduceMax", {x, tensor({0})}},
                                                  {"ArgMax", {x}},
                                                  {"LRN", {x}, {{"size", 3}}},
                                                  {"LayerNormalization", {x, empty(0)}}}) {
    CHECK(node.run().numel() == 0);
  }
}

TEST_CASE("under autocast, 16-bit activations meet float32 weights") {
  manual_seed(3);
  const Tensor x = randn({2, 3, 4}).to(kBFloat16);
  for (OneNode node : std::vector<OneNode>{{"PRelu", {x, randn(4)}},
                                           {"Clip", {x, tensor(0.0), tensor(1.0)}},
                                           {"LayerNormalization", {x, randn(4), randn(4)}},
                                           {"InstanceNormalization", {x, randn(3), randn(3)}},
                                           {"BatchNormalization", {x, randn(3), randn(3), randn(3), ones(3)}}}) {
    INFO(node.type);
    const Tensor mixed = [&] {
      const AutocastGuard autocast(kBFloat16);
      return node.run();
    }();
    node.inputs[0] = x.to(kFloat32);
    check_close(mixed, node.run(), 0x1p-8, 1e-6);
  }
}

}  // namespace
}  // namespace wick::test
