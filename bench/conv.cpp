// The convolutions to time: all of ResNet-18's, those of a small CNN, and some that stand for other kinds.
#include <algorithm>

#include "bench/harness.h"
#include "kernels/conv/variants.h"

namespace wick::bench {
namespace {

using kernels::ConvArgs;

// A square kernel on square images, padded by half its size.
struct Layer {
  int64_t batch;
  int64_t in_channels;
  int64_t side;
  int64_t out_channels;
  int64_t taps;
  int64_t stride = 1;
  int64_t groups = 1;
  DType dtype = kFloat32;

  kernels::ConvShape shape() const {
    const kernels::ConvAxis axis = {side, (side - 1) / stride + 1, taps, stride, taps / 2};
    return {batch, groups, in_channels / groups, out_channels / groups, axis, axis};
  }
  std::string label() const {
    return concat(batch, "x", in_channels, "x", side, "x", side, "_to", out_channels, "_k", taps, "s", stride,
                  groups > 1 ? concat("g", groups) : "", "/", to_string(dtype));
  }
};

enum Result : uint8_t { kY, kDx, kDw };

Case& add_kernel(const std::string& family, const Layer& layer, Result result) {
  const kernels::ConvShape s = layer.shape();
  const int64_t size = result == kY ? s.y_size() : result == kDx ? s.x_size() : s.weight_size();
  const auto recipe = [=](Arrays& arrays) {
    ConvArgs args = {s};
    if (result != kDx) args.x = arrays.random(s.x_size(), layer.dtype);
    if (result != kDw) args.weight = arrays.random(s.weight_size(), layer.dtype);
    if (result != kY) args.y = arrays.random(s.y_size(), layer.dtype);
    args.result = arrays.result(size, layer.dtype);
    return args;
  };
  constexpr const kernels::Kernel<ConvArgs>* kKernels[] = {&kernels::conv, &kernels::conv_input_gradient,
                                                           &kernels::conv_weight_gradient};
  constexpr double (*kElements[])(const ConvArgs&, int64_t) = {kernels::reference::conv_element,
                                                               kernels::reference::conv_input_gradient_element,
                                                               kernels::reference::conv_weight_gradient_element};
  // Each kernel has a product for every tap of every output. A depthwise one has so few that memory sets its speed.
  const int64_t products = s.y_size() * s.in_channels * s.taps();
  const Work work = {
      .operations = layer.groups == layer.in_channels && layer.groups > 1 ? 0 : 2.0 * static_cast<double>(products)};
  Case& added = add(*kKernels[result], concat(family, "/", layer.label()), work, recipe, kElements[result]);
  added.samples = std::clamp<int64_t>(2'000'000 * size / products, 50, added.samples);
  added.rivals = family == "small";  // the portable variant would take seconds over the others
  return added;
}

// A network's first layer needs no gradient for its input.
void add_layer(const std::string& family, const Layer& layer, int repeats = 0) {
  for (const Result result : {kY, kDx, kDw}) {
    if (result == kDx && layer.in_channels <= 3) continue;
    Case& added = add_kernel(family, layer, result);
    if (repeats > 0) added.total = concat("conv_overall/", family);
    added.repeats = repeats;
  }
}

void add_resnet18(int64_t batch) {
  add_layer("resnet18", {batch, 3, 224, 64, 7, 2}, 1);
  add_layer("resnet18", {batch, 64, 56, 64, 3}, 4);
  for (int64_t channels = 64, side = 56; channels < 512; channels *= 2, side /= 2) {
    add_layer("resnet18", {batch, channels, side, 2 * channels, 3, 2}, 1);
    add_layer("resnet18", {batch, channels, side, 2 * channels, 1, 2}, 1);
    add_layer("resnet18", {batch, 2 * channels, side / 2, 2 * channels, 3}, 3);
  }
}

}  // namespace

void add_conv_cases() {
  add_resnet18(16);
  add_layer("small", {64, 1, 28, 16, 3});
  add_layer("small", {64, 16, 28, 16, 3});
  add_layer("small", {64, 32, 14, 64, 3});
  add_layer("small", {64, 64, 7, 128, 3});
  for (const DType dtype : {kFloat32, kFloat16}) {
    add_layer("plain", {8, 64, 56, 64, 3, 1, 1, dtype});
    add_layer("plain", {8, 256, 14, 256, 3, 1, 1, dtype});
  }
  add_layer("depthwise", {8, 192, 28, 192, 3, 1, 192});
}

}  // namespace wick::bench
