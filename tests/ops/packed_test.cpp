// PackedConv2d and PackedLinear against the plain ops.
#include "wick/packed.h"

#include <thread>
#include <vector>

#include "tests/support/check.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/random.h"

namespace wick::test {
namespace {

WeightReader reader(const Tensor& weight) {
  return [=] { return weight; };
}

TEST_CASE("PackedConv2d is conv2d of the padded image, in any layout") {
  manual_seed(1);
  for (const int64_t channels : {3, 12}) {
    for (const int64_t groups : {int64_t{1}, int64_t{3}}) {
      const Tensor weight = randn({18, channels / groups, 3, 2}).requires_grad_();
      const Tensor bias = randn({18});
      const PackedEpilogue epilogue = {.activation = Pointwise::kRelu, .residual_first = true};
      const PackedConv2d layer(reader(weight), weight.sizes(), bias, {{2, 1}, {1, 2}, groups, epilogue});
      const Tensor x = randn({2, channels, 15, 13});
      const Tensor sums = conv2d(pad(x, {2, 0, 1, 3}), weight, bias, {2, 1}, 0, {1, 2}, groups);
      const Tensor residual = randn(sums.sizes());
      const Tensor strided = x.transpose(2, 3).contiguous().transpose(2, 3);
      for (const Tensor& image : {x, x.contiguous(MemoryFormat::ChannelsLast), strided, x.to(kFloat64)}) {
        const Tensor y = layer(image, {.top = 1, .left = 2, .bottom = 3}, residual.to(image.dtype()));
        check_close(y, relu(sums + residual), 1e-5, 2e-5);
        CHECK(y.is_contiguous(MemoryFormat::ChannelsLast));
        CHECK_FALSE(y.requires_grad());
      }
      CHECK(layer(zeros({0, channels, 15, 13}), {}).sizes() == Shape{0, 18, 7, 11});
    }
  }
}

TEST_CASE("PackedLinear applies each activation as the plain op does") {
  manual_seed(2);
  const Tensor weight = randn({7, 21}).t();
  const Tensor x = randn({2, 5, 7});
  const Tensor residual = randn({2, 5, 21});
  const Tensor y = linear(x, weight);
  const std::pair<Pointwise, Tensor> cases[] = {{Pointwise::kNone, y},
                                                {Pointwise::kRelu, relu(y)},
                                                {Pointwise::kClip, clamp(y, 0.25, 0.5)},
                                                {Pointwise::kLeakyRelu, leaky_relu(y, 0.25)},
                                                {Pointwise::kHardSigmoid, clamp(y / 4 + 0.5, 0, 1)},
                                                {Pointwise::kHardSwish, y * clamp(y / 4 + 0.5, 0, 1)},
                                                {Pointwise::kSigmoid, sigmoid(y)},
                                                {Pointwise::kSilu, silu(y)},
                                                {Pointwise::kTanh, tanh(y)},
                                                {Pointwise::kGelu, gelu(y)},
                                                {Pointwise::kGeluTanh, gelu(y, "tanh")}};
  for (const auto& [activation, expected] : cases) {
    const PackedLinear layer(reader(weight), weight.sizes(), {}, {activation, 0.25F, 0.5F, 2, -1});
    for (const DType dtype : {kFloat32, kFloat64}) {
      check_close(layer(x.to(dtype), residual.to(dtype)), 2 * expected - 1 + residual, 1e-5, 1e-5);
    }
  }
}

TEST_CASE("a packed layer reads its weight once, for all threads and copies") {
  const Tensor weight = randn({20, 9});
  const Tensor x = randn({3, 9});
  int reads = 0;
  const PackedLinear layer([&] { return ++reads, weight; }, weight.sizes(), {});
  CHECK(reads == 0);
  std::vector<Tensor> results(3);
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (Tensor& result : results) threads.emplace_back([&x, &result, layer] { result = layer(x); });
  for (std::thread& thread : threads) thread.join();
  for (const Tensor& result : results) check_close(result, linear(x, weight), 1e-5, 1e-5);
  CHECK(reads == 1);
}

TEST_CASE("packed layers say what is wrong with their arguments") {
  const Tensor weight = zeros({4, 2, 3, 3});
  const auto make = [&](const PackedConvOptions& options, const Tensor& bias = {}) {
    return PackedConv2d(reader(weight), weight.sizes(), bias, options);
  };
  const Tensor x = zeros({1, 2, 5, 5});
  check_throws([&] { make({.groups = 3}); }, "cannot be cut into 3 groups");
  check_throws([&] { make({.stride = 0}); }, "the stride must be from 1");
  check_throws([&] { make({}, zeros({3})); }, "does not match the weight");
  check_throws([&] { make({})(zeros({1, 3, 5, 5}), {}); }, "takes 2 channels");
  check_throws([&] { make({})(zeros({1, 2, 2, 5}), {}); }, "the kernel spans 3 pixels");
  check_throws([&] { make({})(x, {.top = -1}); }, "the padding must be from 0");
  check_throws([&] { make({})(x, {}, x); }, "does not match the result");
  check_throws([&] { PackedLinear(reader(weight), {4, 5}, {})(x); }, "expected a weight [4, 5]");
}

}  // namespace
}  // namespace wick::test
