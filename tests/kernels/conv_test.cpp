// Checks the reference convolution against worked examples, and every other variant against the reference.
#include "kernels/conv/conv.h"

#include <limits>

#include "runtime/fail.h"
#include "tests/kernels/guarded.h"

namespace wick::test {
namespace {

using kernels::conv;
using kernels::conv_input_gradient;
using kernels::conv_weight_gradient;
using kernels::ConvArgs;
using kernels::ConvAxis;
using kernels::ConvShape;
using ConvKernel = kernels::Kernel<ConvArgs>;

ConvAxis axis(int64_t input, int64_t taps, int64_t stride = 1, int64_t padding = 0, int64_t dilation = 1) {
  return {input, (input + 2 * padding - (taps - 1) * dilation - 1) / stride + 1, taps, stride, padding, dilation};
}

ConvAxis any_axis(Dice& dice) {
  const int64_t taps = dice.pick({1, 2, 3, 3, 5});
  const int64_t stride = dice.pick({1, 1, 1, 2, 2, 3, 4});
  const int64_t dilation = dice.pick({1, 1, 1, 2, 3, 6});
  const int64_t padding = dice.between(0, (taps - 1) * dilation / 2 + 2);
  const int64_t least = std::max<int64_t>(1, (taps - 1) * dilation + 1 - 2 * padding);
  return axis(least + dice.between(0, 6), taps, stride, padding, dilation);
}

std::string describe(const ConvShape& s) {
  const auto text = [](const ConvAxis& a) { return Shape{a.input, a.output, a.taps, a.stride, a.padding, a.dilation}; };
  return concat(Shape{s.batch, s.groups, s.in_channels, s.out_channels}, text(s.rows), text(s.columns));
}

int64_t result_size(const ConvKernel& kernel, const ConvShape& shape) {
  return &kernel == &conv ? shape.y_size() : &kernel == &conv_input_gradient ? shape.x_size() : shape.weight_size();
}

// Checks each variant on 1 and 3 threads. A sum has up to `terms` terms. Only Winograd's may decline.
void check_kernel(const ConvKernel& kernel, ConvArgs args, DType dtype, int64_t terms, bool with_winograd) {
  INFO(std::string(kernel.name));
  args.winograd = true;
  const auto run = [&](const kernels::Variant<ConvArgs>& variant, int threads) {
    Guarded result(result_size(kernel, args.shape), dtype);
    args.result = result.out();
    run_variant(variant, args, threads);
    return result;
  };
  const Guarded expected = run(kernel.variants.back(), 2);
  for (const auto& variant : kernel.variants.first(kernel.variants.size() - 1)) {
    if (!is_supported(variant.backend)) continue;
    const bool is_winograd = variant.algorithm != nullptr;
    INFO(std::string(to_string(variant.backend)), " ", std::string(is_winograd ? variant.algorithm : "direct"));
    if (is_winograd && !with_winograd && !variant.can_run(args)) continue;
    REQUIRE(variant.can_run(args));
    const Guarded actual = run(variant, 1);
    // One rounding to the dtype, and one for each term of a sum that grows like their root, as in the matrix product.
    check_near(actual, expected, epsilon(dtype), epsilon(kFloat32) * static_cast<double>(terms + 8));
    CHECK(run(variant, 3).same_bits(actual));
  }
}

// Draws the dtypes and the values, and checks the three kernels.
void check_shape(const ConvShape& s, Dice& dice, bool with_winograd = false) {
  INFO(describe(s));
  const auto dtype = [&] { return dice.pick({kFloat32, kFloat32, kFloat16, kBFloat16}); };
  const Guarded x(s.x_size(), dtype(), dice);
  const Guarded weight(s.weight_size(), dtype(), dice);
  const Guarded y(s.y_size(), dtype(), dice);
  const Guarded x_bias(s.groups * s.in_channels, dtype(), dice);
  const Guarded y_bias(s.groups * s.out_channels, dtype(), dice);
  const bool biased = dice.one_in(2);
  const kernels::Input none;
  check_kernel(conv, {s, x.in(), weight.in(), none, biased ? y_bias.in() : none}, dtype(), s.in_channels * s.taps(),
               with_winograd);
  check_kernel(conv_input_gradient, {s, none, weight.in(), y.in(), biased ? x_bias.in() : none}, dtype(),
               s.out_channels * s.taps(), with_winograd);
  check_kernel(conv_weight_gradient, {s, x.in(), none, y.in()}, dtype(), s.batch * s.rows.output * s.columns.output,
               with_winograd);
}

TEST_CASE("conv: the references give worked examples") {
  // One row of five pixels, padded by one, under two taps that lie two apart, at a stride of two.
  const double x[] = {1, 2, 3, 4, 5};
  const double weight[] = {10, 100};
  const double y[] = {1, -2, 3};
  const double bias[] = {0.5};
  const auto result = [&](const ConvKernel& kernel) {
    ConvArgs args = {{.columns = axis(5, 2, 2, 1, 2)}, {x, kFloat64}, {weight, kFloat64}, {y, kFloat64}};
    if (&kernel != &conv_weight_gradient) args.bias = {bias, kFloat64};
    std::vector<double> values(result_size(kernel, args.shape));
    args.result = {values.data(), kFloat64};
    kernel(CpuContext(), args);
    return values;
  };
  CHECK(result(conv) == std::vector<double>{200.5, 420.5, 40.5});
  CHECK(result(conv_input_gradient) == std::vector<double>{0.5, 80.5, 0.5, -169.5, 0.5});
  CHECK(result(conv_weight_gradient) == std::vector<double>{8, -6});
}

TEST_CASE("conv: variants agree on small random geometries") {
  for (int seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const auto channels = [&] { return dice.between(1, dice.pick({3, 9, 20})); };
    ConvShape shape = {dice.between(1, 2), dice.pick({1, 1, 1, 2, 3}), channels(), channels(), any_axis(dice),
                       any_axis(dice)};
    if (dice.one_in(4)) shape = {shape.batch, dice.between(1, 40), 1, 1, shape.rows, shape.columns};
    // The output_padding of a transposed convolution can leave inputs beyond the last window.
    if (dice.one_in(8)) shape.rows.input += dice.between(1, 3);
    check_shape(shape, dice);
  }
}

TEST_CASE("conv: variants agree across the edges of boxes, blocks and slices") {
  const ConvShape all[] = {
      {2, 1, 3, 9, axis(23, 7, 2, 3), axis(139, 7, 2, 3)},     // a stem, in boxes side by side
      {5, 1, 1, 17, axis(28, 3, 1, 1), axis(28, 3, 1, 1)},     // a grey image, in slices
      {1, 1, 77, 139, axis(3, 3, 1, 1), axis(4, 3, 1, 1)},     // several blocks of inputs and of outputs
      {1, 2, 75, 70, axis(3, 3, 2, 1), axis(5, 3, 2, 1)},      // the same in groups and phases
      {1, 1, 601, 10, axis(3, 1, 2), axis(5, 1, 2)},           // a deep 1 x 1 kernel
      {1, 1, 10, 601, axis(2, 1), axis(4, 1)},                 // and a wide one
      {47, 2, 9, 2, axis(5, 3, 1, 1), axis(7, 3, 1, 1)},       // several images in a box
      {2, 139, 1, 1, axis(19, 3, 1, 1), axis(31, 3, 1, 1)},    // depthwise
      {2, 21, 1, 1, axis(9, 5, 2, 2), axis(301, 3, 1, 1)},     // the same in phases, with rows of several runs
      {3, 1, 1, 37, axis(13, 7, 2, 3), axis(27, 7, 2, 3)},     // a stem whose input's gradient has one output
      {1, 3, 19, 2, axis(6, 3, 1, 1), axis(150, 3, 1, 2, 2)},  // groups of two outputs
      {2, 37, 2, 7, axis(9, 3, 2, 1), axis(11, 3, 2, 1)},      // bundles of groups, the last of them smaller
      {1, 9, 8, 16, axis(5, 3, 1, 1), axis(7, 3, 1, 1)},       // the same with whole planes
      {9, 11, 3, 3, axis(20, 1), axis(21, 2)},                 // and in slices
      {1, 1, 43, 3, axis(7, 7, 1, 3), axis(9, 7, 1, 3)},       // three outputs, with the inputs in the lanes
      {1, 530, 1, 1, axis(4, 3, 1, 1), axis(9, 3, 1, 1)},      // depthwise, in two blocks of channels
      {1, 19, 1, 1, axis(9, 7, 2, 3), axis(37, 7, 2, 3)},      // and with each number of taps in a phase
      {1, 1, 9, 107, axis(5, 2), axis(6, 2)},                  // tiles of each width
      {1, 1, 5, 6, {}, axis(2500, 3, 1, 700, 700)},            // a long dilated sequence
      {1, 1, 9, 3, axis(30, 25, 1, 2), axis(29, 27)},          // more taps than a block has room for
      {1, 1, 2, 3, axis(5, 2, 1 << 30, 1), axis(4, 3, 1, 1 << 29, 1 << 29)}};  // gaps that no memory could hold
  Dice dice(1);
  for (const ConvShape& shape : all) check_shape(shape, dice);
}

TEST_CASE("conv: Winograd's algorithm agrees across the edges of tiles, blocks and batches") {
  const ConvShape all[] = {
      {2, 1, 16, 16, axis(16, 3, 1, 1), axis(24, 3, 1, 1)},  // whole tiles and vectors
      {2, 1, 21, 23, axis(19, 3, 1, 1), axis(23, 3, 1, 1)},  // tails of both, with the filters shared
      {1, 1, 83, 79, axis(11, 3, 1, 1), axis(7, 3, 1, 1)},   // several blocks of inputs, with the windows shared
      {1, 1, 24, 40, axis(14, 3), axis(29, 3)},              // no padding
      {1, 1, 40, 24, axis(6, 3, 1, 6), axis(13, 3, 1, 2)},   // tiles that see nothing but padding
      {67, 1, 31, 72, axis(4, 3, 1, 1), axis(3, 3, 1, 1)},   // a tile for each image, in several tasks
      {9, 1, 64, 56, axis(7, 3, 1, 1), axis(15, 3, 1, 1)}};  // a weight whose blocks share several batches of tiles
  Dice dice(4);
  for (const ConvShape& shape : all) check_shape(shape, dice, true);
}

TEST_CASE("conv: Winograd's algorithm does not spread an infinity or a NaN over its tile") {
  const ConvShape s = {1, 1, 32, 32, axis(12, 3, 1, 1), axis(12, 3, 1, 1)};
  Dice dice(5);
  for (const double odd : {std::numeric_limits<double>::infinity(), std::numeric_limits<double>::quiet_NaN()}) {
    Guarded image(s.x_size(), kFloat32, dice);
    const Guarded other(std::max(s.x_size(), s.weight_size()), kFloat32, dice);
    image.out().set(dice.between(0, s.x_size() - 1), odd);
    const auto check = [&](const ConvKernel& kernel, ConvArgs args) {
      Guarded expected(result_size(kernel, s), kFloat32);
      args.result = expected.out();
      args.winograd = true;
      run_variant(kernel.variants.back(), args);
      for (const auto& variant : kernel.variants) {
        if (!is_supported(variant.backend)) continue;
        Guarded actual(expected.size(), kFloat32);
        args.result = actual.out();
        REQUIRE(variant.can_run(args));
        run_variant(variant, args);
        int64_t wrong = 0;
        for (int64_t i = 0; i < actual.size(); ++i) {
          wrong += std::fpclassify(actual.in()[i]) != std::fpclassify(expected.in()[i]) ? 1 : 0;
        }
        CHECK(wrong == 0);
      }
    };
    check(conv, {.shape = s, .x = image.in(), .weight = other.in()});
    check(conv_input_gradient, {.shape = s, .weight = other.in(), .y = image.in()});
    check(conv_weight_gradient, {.shape = s, .x = image.in(), .y = other.in()});
  }
}

TEST_CASE("conv: Winograd's gradient of a weight does not drift over many tiles") {
  // A tile for each image. The first weight is summed in slices, and the second in shared batches.
  for (const auto& [images, channels] : {std::pair(200'000, 1), std::pair(8400, 481)}) {
    const ConvShape s = {images, 1, channels, 1, axis(1, 3, 1, 1), axis(1, 3, 1, 1)};
    const std::vector<float> values(s.x_size(), 0.3F);
    for (const auto& variant : conv_weight_gradient.variants) {
      if (variant.algorithm == nullptr || !is_supported(variant.backend)) continue;
      Guarded taps(s.weight_size(), kFloat32);
      run_variant(variant, {.shape = s, .x = {values.data()}, .y = {values.data()}, .result = taps.out()});
      for (const int64_t centre : {int64_t{4}, taps.size() - 5}) {
        CHECK(std::abs(taps.in()[centre] / (0.09 * images) - 1) < 1e-5);
      }
    }
  }
}

TEST_CASE("conv: a sum of nothing is the bias, or zero") {
  Dice dice(2);
  const Guarded values(64, kFloat32, dice);
  Guarded result(4, kFloat32);
  conv(CpuContext(), {{1, 1, 0, 4}, values.in(), values.in(), {}, values.in(), result.out()});
  for (int64_t i = 0; i < 4; ++i) CHECK(result.in()[i] == values.in()[i]);
  conv_weight_gradient(CpuContext(), {{0, 1, 2, 2}, values.in(), {}, values.in(), {}, result.out()});
  for (int64_t i = 0; i < 4; ++i) CHECK(result.in()[i] == 0);
  CHECK(result.guards_intact());
}

TEST_CASE("conv: sums stay in float32 until the end, however long they are") {
  // The first half of each sum overflows float16, and the second takes all but 1 back.
  const int64_t terms = 5001;
  Guarded values(terms, kFloat16);
  Guarded ones(terms, kFloat16);
  for (int64_t i = 0; i < terms; ++i) {
    values.out().set(i, i == terms - 1 ? 1 : i < terms / 2 ? 100 : -100);
    ones.out().set(i, 1);
  }
  const auto check = [&](const ConvKernel& kernel, ConvArgs args) {
    for (const auto& variant : kernel.variants) {
      Guarded result(1, kFloat16);
      args.result = result.out();
      if (!variant.can_run(args)) continue;
      run_variant(variant, args);
      CHECK(result.in()[0] == 1);
    }
  };
  check(conv, {.shape = {.in_channels = terms}, .x = values.in(), .weight = ones.in()});
  check(conv_input_gradient, {.shape = {.out_channels = terms}, .weight = ones.in(), .y = values.in()});
  check(conv_weight_gradient, {.shape = {.batch = terms}, .x = ones.in(), .y = values.in()});
}

TEST_CASE("conv: a NaN reaches only the windows and the group that hold it") {
  Dice dice(3);
  for (const int64_t channels : {1, 3}) {
    const ConvShape shape = {1, 2, channels, channels, {}, axis(9, 3, 1, 1)};
    Guarded x(shape.x_size(), kFloat32, dice);
    const Guarded weight(shape.weight_size(), kFloat32, dice);
    x.out().set((4 * 2 + 1) * channels, std::numeric_limits<double>::quiet_NaN());
    for (const auto& variant : conv.variants) {
      Guarded y(shape.y_size(), kFloat32, dice);
      const ConvArgs args = {.shape = shape, .x = x.in(), .weight = weight.in(), .result = y.out()};
      if (!variant.can_run(args)) continue;
      run_variant(variant, args);
      for (int64_t i = 0; i < y.size(); ++i) {
        CHECK(std::isnan(y.in()[i]) == (i / channels % 2 == 1 && std::abs(i / channels / 2 - 4) <= 1));
      }
    }
  }
}

}  // namespace
}  // namespace wick::test
