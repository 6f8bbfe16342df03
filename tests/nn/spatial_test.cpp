// The spatial layers, and what the op table does not see of their ops: ties, formats, hard numbers and errors.
#include <cmath>

#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

// The gradient of the sum of a layer's output.
Tensor gradient_of(nn::Layer&& layer, const Tensor& input) {
  const Tensor x = input.detach().requires_grad_();
  return autograd::grad({layer(x).sum()}, {x})[0];
}

TEST_CASE("a peak gets the gradient of every window that overlaps it, and padding never wins") {
  const Tensor x = -2 - arange(25.0).view({1, 5, 5});
  x[0][1][1] = -1;
  nn::MaxPool2d pool(3, {.stride = 2, .padding = 1});
  check_close(pool(x)[0], tensor({{-1, -1, -5}, {-1, -1, -10}, {-17, -18, -20}}));
  const Tensor dx = gradient_of(std::move(pool), x);
  CHECK(dx[0][1][1].item<double>() == 4);
  CHECK(dx.sum().item<double>() == 9);
}

TEST_CASE("max pooling picks the first of equal values, or the last NaN") {
  const Tensor x = tensor({{1.0F, 2.0F, 2.0F}, {NAN, NAN, 5.0F}, {-INFINITY, -INFINITY, -INFINITY}});
  for (const DType dtype : {kFloat16, kFloat32, kFloat64}) {
    check_close(max_pool1d(x.to(dtype), 3).flatten(), tensor({2.0F, NAN, -INFINITY}));
    check_close(gradient_of(nn::MaxPool1d(3), x.to(dtype)), tensor({{0, 1, 0}, {0, 1, 0}, {1, 0, 0}}));
  }
}

TEST_CASE("a dilated window that meets only padding gives no gradient") {
  const Tensor x = ones({1, 2});
  check_close(max_pool1d(x, 2, 1, 1, 3), full({1, 1}, -INFINITY));
  check_close(gradient_of(nn::MaxPool1d(2, {.stride = 1, .padding = 1, .dilation = 3}), x), zeros({1, 2}));
}

TEST_CASE("max pooling finds its winner again in a window of any size") {
  for (const int64_t length : {256, 257, 70000}) {
    const Tensor x = arange(length, kFloat32).view({1, 1, length});
    check_close(gradient_of(nn::AdaptiveMaxPool2d(1), x), x == length - 1);
  }
}

TEST_CASE("pooling sums float16 in float32") {
  check_close(adaptive_avg_pool2d(ones({1, 9, 50, 100}, kFloat16), 1), ones({1, 9, 1, 1}));
  check_close(avg_pool1d(tensor({40000, 40000, -40000, -40000}, kFloat16).unsqueeze(0), 4), zeros({1, 1}));
  check_close(gradient_of(nn::AdaptiveAvgPool1d(5000), ones({1, 1}, kFloat16)), full({1, 1}, 5000));
}

TEST_CASE("pooling and interpolation keep the memory format") {
  for (const MemoryFormat format : {MemoryFormat::Contiguous, MemoryFormat::ChannelsLast}) {
    for (const int64_t channels : {1, 3}) {
      const Tensor x = ones({2, channels, 6, 6}).contiguous(format);
      CHECK(max_pool2d(x, 2).suggest_memory_format() == format);
      CHECK(avg_pool2d(x, 2).suggest_memory_format() == format);
      CHECK(interpolate(x, {.size = 4, .mode = "bilinear"}).suggest_memory_format() == format);
    }
  }
  const Tensor x = ones({2, 3, 6, 6}).contiguous(MemoryFormat::ChannelsLast);
  CHECK(gradient_of(nn::MaxPool2d(2), x).is_contiguous(MemoryFormat::ChannelsLast));
  CHECK(gradient_of(nn::AdaptiveAvgPool2d(1), x).is_contiguous(MemoryFormat::ChannelsLast));
}

TEST_CASE("the spatial layers hand their options to the ops") {
  manual_seed(1);
  const Tensor x = randn({2, 8, 8});
  const auto same = [&](nn::Layer&& layer, const Tensor& expected) { check_close(layer(x), expected, 0, 0); };
  same(nn::MaxPool1d(3, {3, 1, 2, true}), max_pool1d(x, 3, 3, 1, 2, true));
  same(nn::MaxPool2d(3, {3, 1, 2, true}), max_pool2d(x, 3, 3, 1, 2, true));
  same(nn::AvgPool1d(3, {2, 1, true, false}), avg_pool1d(x, 3, 2, 1, true, false));
  same(nn::AvgPool2d(3, {2, 1, true, false}), avg_pool2d(x, 3, 2, 1, true, false));
  same(nn::Unfold(3, {.stride = 2}), unfold(x, 3, {.stride = 2}));
  same(nn::Fold({4, 8}, 2, {.stride = 2}), fold(x, {4, 8}, 2, {.stride = 2}));
  same(nn::Upsample({.size = 5, .mode = "linear"}), interpolate(x, {.size = 5, .mode = "linear"}));
}

TEST_CASE("interpolate steps by the scale factor, even where the size is rounded down") {
  const Tensor x = tensor({0.0, 10.0, 20.0}).view({1, 1, 3});
  check_close(interpolate(x, {.scale_factor = {1.6}, .mode = "linear"}).flatten(),
              tensor({0.0, 4.375, 10.625, 16.875}));
  check_close(interpolate(x, {.size = 4, .mode = "linear"}).flatten(), tensor({0.0, 6.25, 13.75, 20.0}));
  CHECK(interpolate(x, {.size = 3}).data_ptr() != x.data_ptr());
}

TEST_CASE("the spatial ops name what is wrong") {
  const Tensor x = ones({1, 2, 4, 4});
  check_throws([&] { max_pool2d(x, 5); }, "max_pool2d: a kernel of size [5] with dilation [1] does not fit in [4, 4]");
  check_throws([&] { max_pool2d(x, {2, 2, 2}); }, "expected one kernel size or 2, got [2, 2, 2]");
  check_throws([&] { max_pool2d(x, 2, 0); }, "the stride must be from 1");
  check_throws([&] { max_pool2d(x, 2, 2, 0, INT64_MAX); }, "the dilation must be from 1");
  check_throws([&] { avg_pool2d(x, 2, 2, 2); }, "the padding [2] is more than half the kernel size [2]");
  check_throws([&] { avg_pool2d(x, 2, 2, 0, false, true, 0); }, "divisor");
  check_throws([&] { avg_pool1d(x, 2); }, "[N, C, L] or [C, L], got [1, 2, 4, 4]");
  check_throws([&] { adaptive_avg_pool2d(x, -1); }, "the output size must be from 0");
  check_throws([&] { adaptive_max_pool2d(ones({1, 2, 0, 4}), 1); }, "nothing to pool");
  check_throws([&] { unfold(x, 2, {.padding = -1}); }, "the padding must be from 0");
  check_throws([&] { fold(x[0], 4, 2); }, "has 9 windows of 4 pixels, which does not fit the input [2, 4, 4]");
  check_throws([&] { interpolate(x, {}); }, "either a size or a scale_factor");
  check_throws([&] { interpolate(x, {.size = 2, .scale_factor = {2}}); }, "either a size or a scale_factor");
  check_throws([&] { interpolate(x, {.scale_factor = {NAN}}); }, "cannot scale [4, 4]");
  check_throws([&] { interpolate(x, {.size = 2, .mode = "cubic\n"}); }, R"(got "cubic\n")");
  check_throws([&] { interpolate(x, {.size = 2, .mode = "linear"}); }, "needs an input of 3 dimensions");
  check_throws([&] { interpolate(x, {.size = 2, .align_corners = true}); }, "does not take align_corners");
  check_throws([&] { interpolate(x, {.size = 2, .antialias = true}); }, "does not take antialias");
}

}  // namespace
}  // namespace wick::test
