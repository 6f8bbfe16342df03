// The convolution layers, and what the op table cannot say about their ops: formats, saved tensors and errors.
#include <cmath>

#include "tests/support/check.h"
#include "wick/modes.h"
#include "wick/nn.h"
#include "wick/random.h"
#include "wick/system.h"

namespace wick::nn {
namespace {

using test::check_close;
using test::check_throws;

constexpr MemoryFormat kChannelsLast = MemoryFormat::ChannelsLast;

// What a layer of one channel gives for the sequence 1, 2, 3, 4 when its taps are 1, 10, 100 and so on.
Tensor digits(int64_t taps, ConvOptions options) {
  options.bias = false;
  Conv1d layer(1, 1, taps, options);
  layer.weight.detach().copy_(tensor({1.0, 10.0, 100.0}).narrow(0, 0, taps));
  return layer(tensor({{1.0F, 2.0F, 3.0F, 4.0F}}))[0];
}

TEST_CASE("convolution layers have PyTorch's parameters") {
  const Conv2d layer(6, 4, {3, 5}, {.groups = 2});
  const auto named = layer.named_parameters();
  REQUIRE(named.size() == 2);
  CHECK(named[0].first == "weight");
  CHECK(named[1].first == "bias");
  CHECK(layer.weight.sizes() == Shape{4, 3, 3, 5});
  CHECK(layer.bias.sizes() == Shape{4});
  CHECK(Conv1d(6, 4, 3).weight.sizes() == Shape{4, 6, 3});
  CHECK(Conv1d(6, 4, 3, {.bias = false}).named_parameters().size() == 1);
  const ConvTranspose2d transposed(6, 4, 3, {.groups = 2});
  CHECK(transposed.weight.sizes() == Shape{6, 2, 3, 3});
  CHECK(transposed.bias.sizes() == Shape{4});
}

TEST_CASE("convolution layers start uniform within one over the root of the weight's fan-in") {
  manual_seed(0);
  const auto check = [](const auto& layer, double fan_in) {
    for (const Tensor& values : {layer.weight, layer.bias}) {
      const Tensor scaled = values * std::sqrt(fan_in);
      CHECK(abs(scaled).max().item<double>() <= 1.00001);
      check_close(wick::std(scaled), tensor(1 / std::sqrt(3)), 0.05);
    }
  };
  check(Conv2d(8, 2000, {2, 3}, {.groups = 2}), 4 * 2 * 3);
  check(ConvTranspose2d(8, 2000, 2, {.groups = 2}), 1000 * 2 * 2);
}

TEST_CASE("each padding mode fills in its own values") {
  check_close(digits(3, {.padding = 1}), tensor({210, 321, 432, 43}));
  check_close(digits(3, {.padding = 1, .padding_mode = "reflect"}), tensor({212, 321, 432, 343}));
  check_close(digits(3, {.padding = 1, .padding_mode = "replicate"}), tensor({211, 321, 432, 443}));
  check_close(digits(3, {.padding = 1, .padding_mode = "circular"}), tensor({214, 321, 432, 143}));
}

TEST_CASE("same padding puts the odd pixel at the end") {
  check_close(digits(2, {.same_padding = true}), tensor({21, 32, 43, 4}));
  check_close(digits(2, {.dilation = 3, .same_padding = true}), tensor({30, 41, 2, 3}));
  check_close(digits(2, {.padding_mode = "circular", .same_padding = true}), tensor({21, 32, 43, 14}));
}

TEST_CASE("layers hand their options to the ops, rows before columns") {
  const Tensor x = randn({2, 4, 6, 7});
  Conv2d same(4, 2, {2, 3}, {.dilation = {1, 2}, .same_padding = true});
  check_close(same(x), conv2d(pad(x, {2, 2, 0, 1}), same.weight, same.bias, 1, 0, {1, 2}));
  Conv2d reflected(4, 2, 3, {.stride = {2, 1}, .padding = {1, 2}, .groups = 2, .padding_mode = "reflect"});
  check_close(reflected(x), conv2d(pad(x, {2, 2, 1, 1}, "reflect"), reflected.weight, reflected.bias, {2, 1}, 0, 1, 2));
  CHECK(reflected(x.contiguous(kChannelsLast)).is_contiguous(kChannelsLast));
  ConvTranspose2d up(4, 6, 3, {.stride = {2, 3}, .padding = 1, .output_padding = {1, 2}, .groups = 2, .dilation = 2});
  check_close(up(x), conv_transpose2d(x, up.weight, up.bias, {2, 3}, 1, {1, 2}, 2, 2));
}

TEST_CASE("a result and the input's gradient are channels-last if the input or the weight is") {
  for (const int64_t channels : {1, 3}) {
    const Tensor plain = randn({2, channels, 5, 5});
    const Tensor weight = randn({4, channels, 3, 3}).requires_grad_();
    CHECK(conv2d(plain, weight).is_contiguous());
    CHECK(conv2d(plain, weight.contiguous(kChannelsLast)).is_contiguous(kChannelsLast));

    const Tensor x = plain.clone(kChannelsLast).requires_grad_();
    x.register_hook([](const Tensor& dx) { CHECK(dx.suggest_memory_format() == kChannelsLast); });
    const Tensor y = conv2d(x, weight);
    CHECK(y.is_contiguous(kChannelsLast));
    check_close(y, conv2d(plain, weight), 0, 0);
    y.sum().backward();
    CHECK(weight.grad().is_contiguous());
  }
}

TEST_CASE("pixels that a stride passes over get a gradient of zero") {
  const Tensor x = randn({1, 1, 8, 8}).requires_grad_();
  conv2d(x, ones({1, 1, 3, 3}), {}, 2).sum().backward();
  const Tensor windows = tensor({1.0F, 1.0F, 2.0F, 1.0F, 2.0F, 1.0F, 1.0F, 0.0F});
  check_close(x.grad(), (windows.unsqueeze(1) * windows).view({1, 1, 8, 8}), 0, 0);
}

TEST_CASE("denormal weights count as zero on every worker, so they cost no time") {
  const int usual = get_num_threads();
  set_num_threads(3);
  const Tensor x = full({16, 4, 20, 20}, 1e30);
  std::vector<float> tiny(144, 1e-41F);
  CHECK(conv2d(x, from_blob(tiny.data(), {4, 4, 3, 3})).max().item<double>() == 0);
  set_num_threads(usual);
}

TEST_CASE("a convolution keeps only what a needed gradient reads") {
  const Tensor weight = randn({2, 3, 3, 3});
  const Tensor leaf = randn({1, 3, 40, 40}).clone(kChannelsLast).requires_grad_();
  const auto kept_bytes = [&] {
    const int64_t before = memory_stats().allocated;
    const Tensor y = conv2d(leaf + 1, weight, {}, 40);
    return memory_stats().allocated - before;
  };
  CHECK(kept_bytes() < leaf.nbytes());
  weight.requires_grad_();
  CHECK(kept_bytes() >= leaf.nbytes());

  const Tensor y = conv2d(leaf.detach(), weight);
  weight.detach().zero_();
  CHECK_NOTHROW(y.sum().backward());
}

TEST_CASE("convolutions name what is wrong with their arguments") {
  const Tensor x = zeros({1, 4, 5, 5});
  const Tensor w = zeros({4, 4, 3, 3});
  check_throws([&] { conv1d(x, w); }, "conv1d: expected an input of 2 or 3 dimensions and a weight of 3");
  check_throws([&] { conv2d(x, {}); }, "undefined");
  check_throws([&] { conv2d(x, w, {}, 1, 0, 1, 2); }, "in 2 groups takes 8 channels, but the input [1, 4, 5, 5] has 4");
  check_throws([&] { conv2d(x, w, {}, 1, 0, 1, 3); }, "cannot be cut into 3 groups");
  check_throws([&] { conv2d(x, w, {}, 1, 0, 1, 0); }, "cannot be cut into 0 groups");
  check_throws([&] { conv2d(x, w, zeros(3)); }, "the bias [3] does not match");
  check_throws([&] { conv2d(x, w.to(kFloat16)); }, "the dtypes differ: float32 and float16");
  check_throws([&] { conv2d(x, w, {}, 0); }, "the stride must be from 1");
  check_throws([&] { conv2d(x, w, {}, {1, 1, 1}); }, "the stride must be one number or two");
  check_throws([&] { conv2d(x, w, {}, 1, -1); }, "the padding must be from 0");
  check_throws([&] { conv2d(x, w, {}, 1, 0, 3); }, "spans 7 pixels, but the input [1, 4, 5, 5] has only 5");
  check_throws([&] { conv2d(x, zeros({4, 4, 0, 3})); }, "has an empty kernel");
  check_throws([&] { conv2d(zeros({1, 4, 0, 5}), w, {}, 1, 2); }, "has no pixels");
  check_throws([&] { conv_transpose2d(x, w, {}, 2, 0, 2); }, "the output_padding [2] must be less than the stride");
  check_throws([&] { conv_transpose2d(x, w, {}, 1, 4); }, "leaves nothing of the result");
}

TEST_CASE("convolutions refuse sizes that would overflow") {
  const Tensor x = zeros({1, 4, 5, 5});
  const Tensor w = zeros({4, 4, 3, 3});
  check_throws([&] { conv2d(x, w, {}, 1, int64_t{1} << 62); }, "the padding must be from 0 to 2147483647");
  check_throws([&] { conv2d(x, w, {}, 1, 2147483647); }, "too many");
  check_throws([&] { conv_transpose2d(zeros({0, 4, 1, int64_t{1} << 40}), w, {}, 1 << 30); }, "span too many");
}

TEST_CASE("convolution layers refuse bad options when they are made") {
  check_throws([] { Conv2d(3, 4, 3, {.groups = 2}); }, "Conv2d: 3 channels cannot be cut into 2 groups");
  check_throws([] { Conv2d(4, 4, 3, {.groups = 0}); }, "at least one group");
  check_throws([] { Conv2d(-1, 4, 3); }, "negative");
  check_throws([] { Conv1d(4, 4, {3, 3}); }, "Conv1d: the kernel size must be one number, got [3, 3]");
  check_throws([] { Conv2d(4, 4, 0); }, "the kernel size must be from 1");
  check_throws([] { Conv2d(4, 4, 3, {.padding_mode = "mirror"}); }, "got \"mirror\"");
  check_throws([] { Conv2d(4, 4, 3, {.stride = {1, 2}, .same_padding = true}); }, "needs a stride of 1");
  check_throws([] { Conv2d(4, 4, 3, {.padding = 1, .same_padding = true}); }, "not both");
  check_throws([] { ConvTranspose2d(4, 4, 3, {.output_padding = -1}); }, "the output_padding must be from 0");
}

}  // namespace
}  // namespace wick::nn
