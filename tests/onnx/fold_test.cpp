// The plan's folding of constants, and the nodes that it drops.
#include "tests/support/check.h"
#include "tests/support/onnx_plan.h"
#include "wick/onnx/model.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

OnnxGraph branch(const std::string& type, const Names& inputs) {
  OnnxGraph g;
  g.output(g.node(type, inputs));
  return g;
}

TEST_CASE("constants are folded, and identities and unread nodes go") {
  PlannedGraph g;
  const std::string x = g.fed(randn({2, 3}));
  g.node("Exp", {x});
  const std::string column = g.node("Reshape", {g.node("Neg", {g.weight(randn(2))}), g.integers({2, 1})});
  const std::string y = g.node("Mul", {g.node("Dropout", {g.node("Identity", {x})}), column});
  CHECK(g.plan({g.node("Identity", {y}), y, column, g.node("Identity", {x})}) == "Mul");
}

TEST_CASE("a dropout that trains or gives its mask stays") {
  PlannedGraph g;
  const std::string x = g.fed(randn(4));
  g.node_into({"y", "mask"}, "Dropout", {x});
  const std::string trained = g.node("Dropout", {x, g.number(0), g.weight(full({}, true, kBool))});
  CHECK(g.plan({"y", "mask", trained}) == "Dropout Dropout");
}

TEST_CASE("a random node is not folded") {
  OnnxGraph g;
  g.output(g.node("RandomNormalLike", {g.weight(zeros(16))}));
  const auto model = onnx::Model::from_bytes(g.model());
  CHECK_FALSE(equal(model.run({}).begin()->second, model.run({}).begin()->second));
}

TEST_CASE("large constants are folded unless they outgrow their inputs") {
  PlannedGraph g;
  const std::string x = g.fed(randn(1));
  const std::string w = g.weight(randn({96, 64}));
  const std::string joined = g.node("Concat", {g.node("Transpose", {w}), g.weight(randn({64, 96}))}, {{"axis", 0}});
  const std::string grown = g.node("Expand", {g.number(1), g.integers({600, 600})});
  CHECK(g.plan({g.node("Add", {x, joined}), g.node("Add", {x, grown})}) == "Expand Add Add");
}

TEST_CASE("an If with a constant condition becomes its branch") {
  for (const bool condition : {true, false}) {
    PlannedGraph g;
    const std::string x = g.fed(randn(3));
    const std::string y = g.node("If", {g.node("Not", {g.weight(full({}, !condition, kBool))})},
                                 {{"then_branch", branch("Exp", {x})}, {"else_branch", branch("Identity", {x})}});
    CHECK(g.plan({g.node("Neg", {y})}) == (condition ? "Exp Neg" : "Neg"));
  }
}

TEST_CASE("branches are folded and fused, and what cannot be computed in one waits until it runs") {
  PlannedGraph g;
  const std::string x = g.node("Identity", {g.fed(randn({2, 3}))});
  OnnxGraph taken;
  taken.output(taken.node("Relu", {taken.node("MatMul", {x, taken.node("Neg", {g.weight(randn({3, 4}))})})}));
  OnnxGraph other;
  const std::string huge = other.node("ConstantOfShape", {g.integers({1 << 20, 1 << 20})});
  other.output(other.node("Add", {huge, other.node("Reshape", {g.weight(randn(3)), g.integers({2})})}));
  const std::string y = g.node("If", {g.fed(full({}, true, kBool))}, {{"then_branch", taken}, {"else_branch", other}});
  CHECK(g.plan({y}) == "If(ConstantOfShape Reshape Add|FusedLinear)");
}

TEST_CASE("a value that a branch reads is not fused away") {
  PlannedGraph g;
  const std::string y = g.node("MatMul", {g.fed(randn({2, 3})), g.weight(randn({3, 4}))});
  const std::string z = g.node("Relu", {y});
  const std::string either = g.node("If", {g.fed(full({}, true, kBool))},
                                    {{"then_branch", branch("Identity", {y})}, {"else_branch", branch("Neg", {z})}});
  CHECK(g.plan({either}) == "FusedLinear Relu If(Neg|)");
}

}  // namespace
}  // namespace wick::test
