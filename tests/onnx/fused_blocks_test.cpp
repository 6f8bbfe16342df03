// Norms and attention that a file spells out, and what only looks like them.
#include <cmath>
#include <limits>

#include "tests/support/check.h"
#include "tests/support/onnx_plan.h"
#include "wick/ops.h"

namespace wick::test {
namespace {

using Name = std::string;
using Axes = std::vector<int64_t>;

Name mean_of(PlannedGraph& g, const Name& x, const Axes& axes) { return g.node("ReduceMean", {x, g.integers(axes)}); }

Name root_of(PlannedGraph& g, const Name& squares, const Axes& axes) {
  return g.node("Sqrt", {g.node("Add", {mean_of(g, squares, axes), g.number(0.01)})});
}

Name standardized(PlannedGraph& g, const Name& x, const Axes& axes, const Axes& variance_axes, double power = 2) {
  const Name d = g.node("Sub", {x, mean_of(g, x, axes)});
  return g.node("Div", {d, root_of(g, g.node("Pow", {d, g.number(power)}), variance_axes)});
}

TEST_CASE("a layer norm is fused along any adjacent axes, with a weight and a bias that fit them") {
  const auto nodes = [](const Axes& axes, const Shape& shape) {
    PlannedGraph g;
    const Name y = standardized(g, g.fed(randn({2, 4, 4, 4}) + 1), axes, axes);
    return g.plan({g.node("Add", {g.node("Mul", {g.weight(randn(shape)), y}), g.weight(randn(shape))})});
  };
  CHECK(nodes({-1}, 4) == "FusedLayerNorm");
  CHECK(nodes({3, 2}, {1, 4, 4}) == "FusedLayerNorm");
  CHECK(nodes({1}, {4, 1, 1}) == "FusedLayerNorm");
  CHECK(nodes({1, 2}, {4, 4, 1}) == "FusedLayerNorm");
  CHECK(nodes({-1}, 1) == "FusedLayerNorm Mul Add");
  CHECK(nodes({1}, 4) == "FusedLayerNorm?");
  CHECK(nodes({1, 3}, {4, 1, 4}) == "FusedLayerNorm?");
  CHECK(nodes({-1}, {1, 1, 1, 1, 4}) == "FusedLayerNorm?");
}

TEST_CASE("an RMS norm is fused in each spelling of its division") {
  PlannedGraph g;
  const Name x = g.fed(randn({3, 5}) + 1);
  const auto root = [&] { return root_of(g, g.node("Mul", {x, x}), {-1}); };
  CHECK(g.plan({g.node("Mul", {g.node("Div", {x, root()}), g.weight(randn(5))}),
                g.node("Mul", {x, g.node("Reciprocal", {root()})}),
                g.node("Mul", {g.node("Div", {g.number(1), root()}), x})}) == "FusedRmsNorm FusedRmsNorm FusedRmsNorm");
}

TEST_CASE("what only looks like a norm is left") {
  PlannedGraph g;
  const Name x = g.fed(randn({4, 4}));
  CHECK(g.plan({standardized(g, x, {0}, {1}), standardized(g, x, {1}, {1}, 4),
                g.node("Div", {g.fed(randn({4, 4})), root_of(g, g.node("Mul", {x, x}), {1})})})
            .find("ReduceMean Sub FusedRmsNorm ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul ReduceMean") == 0);
}

// Two sequences of two heads, with 5 queries and 5 keys.
struct Heads : PlannedGraph {
  Name q = fed(randn({2, 2, 5, 8}));
  Name k = fed(randn({2, 2, 8, 5}));
  Name v = fed(randn({2, 2, 5, 3}));

  Name scores() { return node("Div", {node("MatMul", {q, k}), number(3)}); }
  Name mixed(const Name& from, int axis = -1) { return node("MatMul", {node("Softmax", {from}, {{"axis", axis}}), v}); }
};

// The second sequence has no key to see.
Tensor visible() { return tensor({{1, 1, 0, 1, 0}, {0, 0, 0, 0, 0}}).to(kBool).view({2, 1, 1, 5}); }

TEST_CASE("attention is fused with its scale on any side") {
  Heads g;
  const auto scaled = [&](const Name& x) { return g.node("Mul", {g.number(0.6), x}); };
  CHECK(g.plan({g.mixed(g.scores()), g.mixed(g.node("MatMul", {scaled(g.q), scaled(g.k)}), 3),
                g.mixed(g.node("MatMul", {g.node("Add", {scaled(g.q), g.number(0)}), g.k}))}) ==
        "FusedAttention FusedAttention FusedAttention");
}

TEST_CASE("attention is fused with each kind of mask, and a query without keys gives what the softmax does") {
  for (const double hidden : {-10000.0, double{std::numeric_limits<float>::lowest()}, -HUGE_VAL}) {
    Heads g;
    // Near -10000, float32 keeps only three digits of a score.
    const Tensor seen = hidden == -10000 ? visible()[0] : visible();
    CHECK(g.plan({g.mixed(g.node("Add", {g.fed(where(seen, 0.0, hidden)), g.scores()}))}) == "FusedAttention");
  }
  Heads g;
  const Name shows = g.node("Where", {g.fed(visible()), g.scores(), g.number(-HUGE_VAL)});
  const Name hides = g.node("Where", {g.fed(logical_not(visible())), g.number(-HUGE_VAL), g.scores()});
  const Name p = g.node("Softmax", {g.node("Add", {g.scores(), g.fed(where(visible(), 0.0, -HUGE_VAL))})});
  const Name guarded = g.node("Where", {g.node("IsNaN", {p}), g.number(0), p});
  CHECK(g.plan({g.mixed(shows), g.mixed(hides), g.node("MatMul", {guarded, g.v})}) ==
        "FusedAttention FusedAttention FusedAttention");
}

TEST_CASE("what only looks like attention is left") {
  Heads g;
  SUBCASE("another axis") { CHECK(g.plan({g.mixed(g.scores(), 2)}) == "FusedAttention?"); }
  SUBCASE("the old softmax, over all axes from 1 on") {
    CHECK(g.plan({g.node("MatMul", {g.node("Softmax", {g.scores()}), g.v})}, 11) == "FusedAttention?");
  }
  SUBCASE("a mask that adds a dimension") {
    CHECK(g.plan({g.mixed(g.node("Add", {g.scores(), g.fed(randn({3, 1, 1, 1, 5}))}))}) == "FusedAttention?");
  }
  SUBCASE("scores that are an output") {
    const Name scores = g.scores();
    CHECK(g.plan({g.mixed(scores), scores}) == "MatMul Div Softmax MatMul");
  }
  SUBCASE("a finite fill") {
    CHECK(g.plan({g.mixed(g.node("Where", {g.fed(visible()), g.scores(), g.number(-1)}))}) ==
          "MatMul Div Where Softmax MatMul");
  }
}

}  // namespace
}  // namespace wick::test
