// The feed-forward block that skips zeros, against the two linear layers that it stands for.
#include "runtime/ops/feed_forward.h"

#include "tests/support/check.h"
#include "wick/autograd.h"
#include "wick/modes.h"
#include "wick/nn.h"
#include "wick/profiler.h"
#include "wick/random.h"

namespace wick {
namespace {

using test::check_close;

// Few enough hidden units are active that the kernels skip the others.
struct Block {
  explicit Block(DType dtype, bool has_biases = true)
      : x(randn({3, 30, 128}, dtype).requires_grad_()),
        widen{(randn({200, 128}, dtype) / 11).requires_grad_(),
              has_biases ? (randn(200, dtype) / 4 - 1).requires_grad_() : Tensor()},
        narrow{(randn({128, 200}, dtype) / 8).requires_grad_(),
               has_biases ? randn(128, dtype).requires_grad_() : Tensor()} {}

  Tensor run(bool fused) const {
    manual_seed(7);
    if (fused) return relu_feed_forward(x, widen, narrow, 0.2, x);
    const Tensor hidden = linear(x, widen.weight, widen.bias, {.activation = Activation::kRelu, .dropout = 0.2});
    return linear(hidden, narrow.weight, narrow.bias, {.dropout = 0.2, .residual = x});
  }

  std::vector<Tensor> inputs() const {
    std::vector<Tensor> all = {x, widen.weight, widen.bias, narrow.weight, narrow.bias};
    std::erase_if(all, [](const Tensor& input) { return !input.defined() || !input.requires_grad(); });
    return all;
  }

  Tensor x;
  Projection widen, narrow;
};

void check_all_close(const std::vector<Tensor>& actual, const std::vector<Tensor>& expected, double share) {
  REQUIRE(actual.size() == expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    CHECK(actual[i].dtype() == expected[i].dtype());
    check_close(actual[i], expected[i], 0, share * amax(abs(expected[i])).item<double>());
  }
}

TEST_CASE("the fused feed-forward block has the values and gradients of its two layers, in each precision") {
  for (const auto& [precision, share] :
       {std::pair(kFloat32, 2e-6), std::pair(kFloat16, 2e-3), std::pair(kBFloat16, 2e-2)}) {
    for (const bool is_whole : {true, false}) {
      manual_seed(1);
      const Block block(kFloat32, is_whole);
      block.widen.weight.requires_grad_(is_whole);
      const Tensor dy = randn(block.x.sizes());
      const auto results = [&, dtype = precision](bool fused) {
        const Tensor y = autocast(dtype, [&] { return block.run(fused); });
        std::vector<Tensor> all = autograd::grad({(y * dy).sum()}, block.inputs());
        all.push_back(y);
        return all;
      };
      check_all_close(results(true), results(false), share);
    }
  }
}

TEST_CASE("the fused feed-forward block has the second derivatives of its two layers") {
  manual_seed(2);
  const Block block(kFloat64);
  const auto second = [&](bool fused) {
    Tensor penalty = zeros({}, kFloat64);
    for (const Tensor& first : autograd::grad({block.run(fused).square().sum()}, block.inputs(), {}, true, true))
      penalty = penalty + first.square().sum();
    return autograd::grad({penalty}, block.inputs());
  };
  check_all_close(second(true), second(false), 1e-12);
}

TEST_CASE("a transformer layer skips zeros only while it trains, and never past a layer of the user's") {
  struct Doubled : nn::Linear {
    using Linear::Linear;
    Tensor forward(const Tensor& input) override { return Linear::forward(input) * 2; }
  };
  nn::TransformerEncoderLayer layer(8, 2, {.dim_feedforward = 16, .dropout = 0});
  const Tensor x = randn({5, 8});
  const auto skips = [&] {
    const Profiler profiler;
    layer.forward(x);
    return profiler.table().find("sparse_gemm") != std::string::npos;
  };
  CHECK(skips());
  const Tensor trained = layer.forward(x);
  layer.eval();
  CHECK_FALSE(skips());
  check_close(trained, layer.forward(x));
  layer.replace_submodule("linear2", std::make_shared<Doubled>(16, 8));
  layer.train();
  CHECK_FALSE(skips());
}

}  // namespace
}  // namespace wick
