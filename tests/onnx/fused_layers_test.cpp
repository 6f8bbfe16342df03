// What convolutions and linear layers take in from around them, and what they must leave.
#include <cmath>
#include <functional>

#include "tests/support/check.h"
#include "tests/support/onnx_plan.h"
#include "wick/onnx/model.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

using Name = std::string;

// Gives [2, 4, 4, 4], so that a constant broadcasts along any dimension.
Name conv(PlannedGraph& g) {
  return g.node("Conv", {g.fed(randn({2, 3, 4, 4})), g.weight(randn({4, 3, 3, 3}) / 2), g.weight(randn(4))},
                {{"pads", Shape{1, 1, 1, 1}}});
}

Name product(PlannedGraph& g) { return g.node("MatMul", {g.fed(randn({2, 4, 3})), g.weight(randn({3, 4}))}); }

Name batch_norm(PlannedGraph& g, const Name& x, int64_t channels = 4) {
  const auto list = [&] { return g.weight(randn(channels)); };
  return g.node("BatchNormalization", {x, list(), list(), list(), g.weight(rand(channels) + 0.5)}, {{"epsilon", 0.1}});
}

Name erf_gelu(PlannedGraph& g, const Name& x, double divisor) {
  const Name gate = g.node("Add", {g.node("Erf", {g.node("Div", {x, g.number(divisor)})}), g.number(1)});
  return g.node("Mul", {g.node("Mul", {x, gate}), g.number(0.5)});
}

Name tanh_gelu(PlannedGraph& g, const Name& x, const Name& cubic) {
  const Name inner = g.node("Mul", {g.number(0.7978845608), g.node("Add", {x, cubic})});
  return g.node("Mul", {g.node("Mul", {g.number(0.5), x}), g.node("Add", {g.number(1), g.node("Tanh", {inner})})});
}

std::vector<std::function<Name(PlannedGraph&, const Name&)>> activations() {
  using G = PlannedGraph;
  const auto relu6_of_sum = [](G& g, const Name& x) {
    return g.node("Clip", {g.node("Add", {x, g.number(3)}), g.number(0), g.number(6)});
  };
  return {
      [](G& g, const Name& x) { return g.node("Relu", {x}); },
      [](G& g, const Name& x) {
        return g.node("Clip", {x, g.number(-1), g.number(2)});
      },
      [](G& g, const Name& x) {
        return g.node("Clip", {x, "", g.number(2)});
      },
      [](G& g, const Name& x) {
        return g.node("LeakyRelu", {x}, {{"alpha", 0.3}});
      },
      [](G& g, const Name& x) { return g.node("HardSigmoid", {x}); },
      [](G& g, const Name& x) { return g.node("HardSwish", {x}); },
      [](G& g, const Name& x) { return g.node("Sigmoid", {x}); },
      [](G& g, const Name& x) { return g.node("Tanh", {x}); },
      [](G& g, const Name& x) { return g.node("Gelu", {x}); },
      [](G& g, const Name& x) {
        return g.node("Gelu", {x}, {{"approximate", "tanh"}});
      },
      [](G& g, const Name& x) {
        return g.node("Mul", {g.node("HardSigmoid", {x}, {{"alpha", 0.25}}), x});
      },
      [](G& g, const Name& x) {
        return g.node("Mul", {x, g.node("Sigmoid", {x})});
      },
      [=](G& g, const Name& x) {
        return g.node("Div", {relu6_of_sum(g, x), g.number(6)});
      },
      [=](G& g, const Name& x) {
        return g.node("Div", {g.node("Mul", {x, relu6_of_sum(g, x)}), g.number(6)});
      },
      [](G& g, const Name& x) { return erf_gelu(g, x, std::sqrt(2)); },
      [](G& g, const Name& x) {
        return tanh_gelu(g, x, g.node("Mul", {g.node("Pow", {x, g.number(3)}), g.number(0.044715)}));
      },
      [](G& g, const Name& x) {
        return tanh_gelu(g, x, g.node("Mul", {x, g.node("Mul", {x, g.node("Mul", {g.number(0.044715), x})})}));
      },
  };
}

TEST_CASE("a layer takes in each spelling of an activation, an affine map after it, and a residual on either side") {
  int index = 0;
  for (const auto& activation : activations()) {
    CAPTURE(index);
    ++index;
    PlannedGraph g;
    const Name scaled = g.node("Mul", {activation(g, batch_norm(g, conv(g))), g.weight(full(1, -1.5))});
    const Name after = g.node("Add", {g.fed(randn({2, 4, 4, 4})), g.node("Sub", {scaled, g.number(0.25)})});
    const Name before = activation(g, g.node("Add", {product(g), g.fed(randn({2, 4, 4}))}));
    const std::string nodes = g.plan({after, before});
    CHECK(nodes == "FusedConv FusedLinear");
  }
}

TEST_CASE("a transposed convolution whose windows tile its result is a packed layer") {
  for (const int64_t padding : {0, 1}) {
    PlannedGraph g;
    const Name y =
        g.node("ConvTranspose", {g.fed(randn({2, 5, 3, 4})), g.weight(randn({5, 4, 2, 3})), g.weight(randn(4))},
               {{"strides", Shape{2, 3}}, {"output_padding", Shape{0, padding}}});
    CHECK(g.plan({g.node("Relu", {batch_norm(g, y)})}) == (padding == 0 ? "FusedUpsampling" : "FusedUpsampling?"));
  }
}

TEST_CASE("GELU and SiLU are fused without a layer too, in float32") {
  PlannedGraph g;
  const auto x = [&] { return g.fed(tensor({-30.0, -1.0, 0.0, 0.5, 2.0, 40.0, HUGE_VAL, double{NAN}})); };
  const Name wide = g.fed(randn(4, kFloat64));
  const auto all = activations();
  CHECK(g.plan({all[11](g, x()), all[14](g, x()), all[15](g, x()), all[16](g, x()), all[11](g, wide)}) ==
        "FusedActivation FusedActivation FusedActivation FusedActivation FusedActivation?");
}

TEST_CASE("what only looks like an activation is left") {
  PlannedGraph g;
  const Name y = product(g);
  const Name magic = g.number(12582912);
  const Name z = g.node("Relu", {product(g)});
  CHECK(g.plan({erf_gelu(g, y, 1.414), g.node("Sub", {g.node("Add", {z, magic}), magic}),
                g.node("Mul", {g.node("Sigmoid", {g.fed(randn(3))}), g.fed(randn(3))})}) ==
        "FusedLinear Div Erf Add Mul Mul FusedLinear Sub Sigmoid Mul");
}

TEST_CASE("arithmetic goes into the weights only if it is the same throughout each channel") {
  const auto nodes = [](const char* type, const Tensor& values, bool constant_first = false) {
    PlannedGraph g;
    const Name y = conv(g);
    const Name constant = g.weight(values);
    return g.plan({g.node(type, constant_first ? Names{constant, y} : Names{y, constant})});
  };
  for (const char* type : {"Add", "Sub", "Mul", "Div"}) {
    CHECK(nodes(type, rand({4, 1, 1}) + 1) == "FusedConv");
    CHECK(nodes(type, rand({1, 1, 1, 1}) + 1) == "FusedConv");
  }
  CHECK(nodes("Mul", randn({1, 4, 1, 1}), true) == "FusedConv");
  CHECK(nodes("Sub", randn({4, 1, 1}), true) == "FusedConv Sub");
  CHECK(nodes("Mul", randn(4)) == "FusedConv Mul");
  CHECK(nodes("Mul", randn({1, 1, 4, 1, 1})) == "FusedConv Mul");
  CHECK(nodes("Div", zeros(1)) == "FusedConv Div");
}

TEST_CASE("a value that is an output or has another reader stays") {
  PlannedGraph g;
  const Name a = conv(g);
  const Name b = conv(g);
  const Name gate = g.node("Sigmoid", {b});
  const Name c = product(g);
  CHECK(g.plan({a, batch_norm(g, a), g.node("Mul", {b, gate}), gate, g.node("Add", {c, c})}) ==
        "FusedConv FusedConv Sigmoid FusedLinear BatchNormalization Mul Add");
}

TEST_CASE("a residual may broadcast, and one that makes the result larger runs unfused") {
  PlannedGraph g;
  const Name large = g.node("Conv", {g.fed(randn({1, 20, 1, 1})), g.weight(randn({20, 20, 1, 1}))});
  CHECK(g.plan({g.node("Add", {conv(g), g.fed(randn({2, 4, 1, 1}))}), g.node("Add", {product(g), g.fed(randn(4))}),
                g.node("Add", {large, g.fed(randn({1, 20, 3, 3}))}),
                g.node("Add", {product(g), g.weight(randn({1, 1, 1, 4}))})}) ==
        "FusedConv FusedLinear FusedConv? FusedLinear?");
}

TEST_CASE("a convolution keeps its windows, in one dimension too") {
  PlannedGraph g;
  const Name image = g.fed(randn({1, 4, 7, 6}));
  const Name line = g.fed(randn({2, 4, 11}));
  const Name strided = g.node("Conv", {line, g.weight(randn({4, 2, 3}))},
                              {{"group", 2}, {"strides", Shape{2}}, {"dilations", Shape{2}}, {"pads", Shape{1, 3}}});
  CHECK(g.plan({g.node("Conv", {image, g.weight(randn({4, 1, 2, 3}))},
                       {{"group", 4}, {"strides", Shape{2, 1}}, {"auto_pad", "SAME_LOWER"}}),
                g.node("Conv", {image, g.weight(randn({5, 4, 3, 2}))},
                       {{"dilations", Shape{1, 2}}, {"pads", Shape{0, 1, 2, 3}}}),
                g.node("Relu", {g.node("Add", {batch_norm(g, strided), g.fed(randn({2, 4, 6}))})})}) ==
        "FusedConv FusedConv FusedConv");
}

TEST_CASE("a convolution takes in a Pad of zeros around the image, and no other") {
  const auto nodes = [](const std::vector<int64_t>& pads, double value = 0, const char* mode = "constant") {
    PlannedGraph g;
    const Name padded =
        g.node("Pad", {g.fed(randn({1, 3, 5, 6})), g.integers(pads), g.number(value)}, {{"mode", mode}});
    return g.plan({g.node("Conv", {padded, g.weight(randn({4, 3, 3, 3}))},
                          {{"strides", Shape{2, 2}}, {"auto_pad", "SAME_UPPER"}})});
  };
  CHECK(nodes({0, 0, 1, 0, 0, 0, 2, 3}) == "FusedConv");
  CHECK(nodes({0, 0, 1, 0, 0, 0, 2, 3}, 1) == "Pad FusedConv");
  CHECK(nodes({0, 0, 1, 0, 0, 0, 2, 3}, 0, "edge") == "Pad FusedConv");
  CHECK(nodes({0, 0, -1, 0, 0, 0, 2, 3}) == "Pad FusedConv");
  CHECK(nodes({1, 0, 1, 0, 0, 0, 2, 3}) == "Pad FusedConv");
}

TEST_CASE("a transposed convolution takes in its bias and its batch norm") {
  PlannedGraph g;
  const Name y = g.node("ConvTranspose", {g.fed(randn({1, 4, 3, 3})), g.weight(randn({4, 3, 3, 3}))}, {{"group", 2}});
  CHECK(g.plan({batch_norm(g, g.node("Add", {y, g.weight(randn({6, 1, 1}))}), 6)}) == "ConvTranspose");
}

TEST_CASE("Gemm is packed with its factors, and only it has a batch norm's channels last") {
  PlannedGraph g;
  const Name x = g.fed(randn({3, 3}));
  const Name y = g.node("Gemm", {x, g.weight(randn({4, 3})), g.weight(randn({1, 4}))},
                        {{"transB", 1}, {"alpha", 0.5}, {"beta", 2.0}});
  CHECK(g.plan({batch_norm(g, y), g.node("Gemm", {x, g.weight(randn({3, 3})), g.weight(randn({3, 1}))}),
                g.node("Gemm", {x, g.weight(randn({3, 3}))}, {{"transA", 1}}), batch_norm(g, product(g)),
                g.node("MatMul", {g.fed(randn(3)), g.weight(randn({3, 2}))}),
                g.node("MatMul", {g.fed(randn({2, 3}, kFloat64)), g.weight(randn({3, 2}, kFloat64))})}) ==
        "FusedLinear Gemm Gemm FusedLinear BatchNormalization FusedLinear MatMul");
}

TEST_CASE("quantized, 16-bit and transposed weights reach a packed layer") {
  PlannedGraph g;
  const Name x = g.fed(randn({2, 96}) / 8);
  const Name bytes = g.weight(randint(-127, 127, {80, 96}).to(kInt8));
  const Name restored = g.node("DequantizeLinear", {bytes, g.weight(rand(80) / 100)}, {{"axis", 0}});
  const Name widened = g.node("Cast", {g.weight(randn({96, 80}).to(kFloat16))}, {{"to", 1}});
  CHECK(g.plan({g.node("MatMul", {x, g.node("Transpose", {restored}, {{"perm", Shape{1, 0}}})}),
                g.node("MatMul", {x, widened})}) == "FusedLinear FusedLinear");
}

TEST_CASE("a large weight with many readers is not copied for each") {
  PlannedGraph g;
  const Name w = g.weight(eye(512));
  Name x = g.fed(randn({1, 512}));
  for (int step = 0; step < 10; ++step) x = g.node("MatMul", {x, w});
  CHECK(g.plan({x}).find("Fused") == std::string::npos);
}

TEST_CASE("an input that does not fit a fused layer gets the message of the file's node") {
  OnnxGraph g;
  g.node_into({"sums"}, "MatMul", {g.input("x", {-1, -1}), g.weight(randn({30, 40}))});
  g.output(g.node("Relu", {"sums"}));
  const auto model = onnx::Model::from_bytes(g.model());
  check_throws([&] { model.run({{"x", ones({2, 5})}}); }, "MatMul node \"sums\"");
}

}  // namespace
}  // namespace wick::test
