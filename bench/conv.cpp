// The convolutions to time: all of ResNet-18's, those of a small CNN, and some that stand for other kinds.
#include <algorithm>
#include <cmath>

#include "bench/case.h"
#include "kernels/conv/variants.h"
#include "kernels/packed/variants.h"

namespace wick::bench {
namespace {

using kernels::ConvArgs;

// By default a 3x3 kernel that keeps the channels and the size.
kernels::ConvShape shape_of(const Problem& problem) {
  const int64_t in_channels = problem.sizes[1];
  const int64_t out_channels = problem.option("to", in_channels);
  const int64_t groups = problem.option("g", 1);
  problem.require(in_channels % groups == 0 && out_channels % groups == 0, "the groups must divide the channels");
  const auto axis = [&](int64_t size) {
    const int64_t taps = problem.option("k", 3);
    const int64_t stride = problem.option("s", 1);
    const int64_t dilation = problem.option("d", 1);
    const int64_t padding = problem.option("p", taps / 2 * dilation, 0);
    const int64_t room = size + 2 * padding - (taps - 1) * dilation - 1;
    problem.require(room >= 0, "the kernel is larger than the padded image");
    return kernels::ConvAxis{size, room / stride + 1, taps, stride, padding, dilation};
  };
  return {problem.sizes[0],      groups, in_channels / groups, out_channels / groups, axis(problem.sizes[2]),
          axis(problem.sizes[3])};
}

enum Result : uint8_t { kY, kDx, kDw };

void add_kernel(Problem& problem, Result result) {
  const kernels::ConvShape s = shape_of(problem);
  const int64_t size = result == kY ? s.y_size() : result == kDx ? s.x_size() : s.weight_size();
  const auto recipe = [=, dtype = problem.dtype](Arrays& arrays) {
    ConvArgs args = {.shape = s, .winograd = true};  // which only its own variants use
    if (result != kDx) args.x = arrays.random(s.x_size(), dtype);
    if (result != kDw) args.weight = arrays.random(s.weight_size(), dtype);
    if (result != kY) args.y = arrays.random(s.y_size(), dtype);
    args.result = arrays.result(size, dtype);
    return args;
  };
  constexpr const kernels::Kernel<ConvArgs>* kKernels[] = {&kernels::conv, &kernels::conv_input_gradient,
                                                           &kernels::conv_weight_gradient};
  constexpr double (*kElements[])(const ConvArgs&, int64_t) = {kernels::reference::conv_element,
                                                               kernels::reference::conv_input_gradient_element,
                                                               kernels::reference::conv_weight_gradient_element};
  // Each kernel has a product for every tap of every output, and each factor has a variance of 1/3.
  const double products = static_cast<double>(s.y_size()) * static_cast<double>(s.in_channels * s.taps());
  const double terms = products / static_cast<double>(size);
  Case& added = problem.add(*kKernels[result], {2 * products}, recipe, kElements[result]);
  added.samples = std::clamp<int64_t>(std::llround(2e6 / terms), 50, added.samples);
  added.magnitude = std::sqrt(terms) / 3;
}

void add_layer(Problem& problem) {
  const bool is_first_layer = problem.form != "plain" && problem.sizes[1] <= 3;  // whose input needs no gradient
  for (const Result result : {kY, kDx, kDw}) {
    if (result != kDx || !is_first_layer) add_kernel(problem, result);
  }
}

// Any values do for a packed weight, since those after a group's last output are never used.
void add_packed(Problem& problem) {
  const kernels::ConvShape s = shape_of(problem);
  const auto recipe = [=, form = problem.form](Arrays& arrays) {
    const auto random = [&](int64_t size) { return static_cast<const float*>(arrays.random(size, kFloat32).data); };
    return kernels::PackedConvArgs{
        .shape = s,
        .x = random(s.x_size()),
        .weight = random(weight_panels(s).floats()),
        .bias = random(bias_panels(s).floats()),
        .residual = form == "residual" ? random(s.y_size()) : nullptr,
        .y = static_cast<float*>(arrays.result(s.y_size(), kFloat32).data),
        .epilogue = {.activation = form == "gelu" ? Pointwise::kGelu : Pointwise::kRelu, .residual_first = true},
        .planar = form == "planar",
        .winograd = true};
  };
  const auto terms = static_cast<double>(s.in_channels * s.taps());
  Case& added = problem.add(kernels::packed_conv, {2 * terms * static_cast<double>(s.y_size())}, recipe,
                            kernels::reference::packed_element);
  added.samples = std::clamp<int64_t>(std::llround(2e6 / terms), 50, added.samples);
  added.magnitude = std::sqrt(terms) / 3;
}

constexpr const char* kPattern = "NxCxHxW_toCHANNELS_kTAPS_sSTRIDE_pPADDING_dDILATION_gGROUPS";

}  // namespace

// Layers of ResNet-18 and MobileNetV3 on one image, and of MiniLM on 128 tokens.
Family packed_conv_family() {
  return {kPattern,
          {"relu", "residual", "gelu", "planar"},
          add_packed,
          {{"planar", "1x3x224x224_to64_k7_s2"},
           {"residual", "1x64x56x56"},
           {"relu", "1x128x28x28_to256_s2"},
           {"residual", "1x512x7x7"},
           {"relu", "1x24x28x28_to88_k1"},
           {"relu", "1x576x1x1_to1024_k1"},
           {"gelu", "1x384x1x128_to1536_k1"}},
          {"float32"}};
}

// The forms only sort the built-in shapes. On the large ones, the portable variant would take seconds.
Family conv_family() {
  Family family = {kPattern, {"plain", "resnet18", "small", "depthwise"}, add_layer};
  for (const char* dtype : {"float32", "float16"}) {
    for (const char* shape : {"8x64x56x56", "8x256x14x14"}) family.choices.push_back({"plain", shape, dtype, false});
  }
  const auto add_resnet18 = [&](int64_t channels, int64_t side, const std::string& options, int repeats) {
    family.choices.push_back(
        {"resnet18", concat("16x", channels, "x", side, "x", side, options), "float32", false, repeats});
  };
  add_resnet18(3, 224, "_to64_k7_s2", 1);
  add_resnet18(64, 56, "", 4);
  for (int64_t channels = 64, side = 56; channels < 512; channels *= 2, side /= 2) {
    add_resnet18(channels, side, concat("_to", 2 * channels, "_s2"), 1);
    add_resnet18(channels, side, concat("_to", 2 * channels, "_k1_s2"), 1);
    add_resnet18(2 * channels, side / 2, "", 3);
  }
  for (const char* shape : {"64x1x28x28_to16", "64x16x28x28", "64x32x14x14_to64", "64x64x7x7_to128"}) {
    family.choices.push_back({"small", shape});
  }
  family.choices.push_back({"depthwise", "8x192x28x28_g192", "float32", false});
  return family;
}

}  // namespace wick::bench
