// Checks the packed convolution's reference against the plain one, and every other variant against the reference.
#include "kernels/packed/packed.h"

#include <algorithm>
#include <limits>

#include "kernels/conv/variants.h"
#include "runtime/fail.h"
#include "tests/kernels/guarded.h"

namespace wick::test {
namespace {

using kernels::ConvAxis;
using kernels::ConvShape;
using kernels::packed_conv;
using kernels::PackedConvArgs;

float* floats(Guarded& array) { return static_cast<float*>(array.out().data); }

ConvAxis axis(int64_t input, int64_t taps = 1, int64_t stride = 1, int64_t before = 0, int64_t after = 0,
              int64_t dilation = 1) {
  return {input, (input + before + after - (taps - 1) * dilation - 1) / stride + 1, taps, stride, before, dilation};
}

ConvAxis any_axis(Dice& dice) {
  const int64_t taps = dice.pick({1, 1, 2, 3, 3, 5});
  const int64_t dilation = dice.pick({1, 1, 1, 2, 6});
  const int64_t before = dice.pick({0, 0, 1, 2, 4});
  const int64_t after = dice.pick({0, 0, 1, 3});
  const int64_t least = std::max<int64_t>(1, (taps - 1) * dilation + 1 - before - after);
  return axis(least + dice.between(0, 6), taps, dice.pick({1, 1, 1, 2, 2, 4}), before, after, dilation);
}

// Random operands, with the weight and the bias in both forms.
struct Problem {
  Problem(const ConvShape& s, Dice& dice)
      : x(s.x_size(), kFloat32, dice),
        weight(s.weight_size(), kFloat32, dice),
        bias(s.groups * s.out_channels, kFloat32, dice),
        residual(s.y_size(), kFloat32, dice),
        packed_weight(weight_panels(s).floats(), kFloat32),
        packed_bias(bias_panels(s).floats(), kFloat32),
        args{s, floats(x), floats(packed_weight), floats(packed_bias)} {
    pack_weight(CpuContext(), {weight.in(), s.in_channels * s.taps(), 1}, weight_panels(s), floats(packed_weight));
    pack_weight(CpuContext(), {bias.in(), 1, 1}, bias_panels(s), floats(packed_bias));
    CHECK((packed_weight.guards_intact() && packed_bias.guards_intact()));
  }

  void draw_epilogue(Dice& dice) {
    const bool scales = dice.one_in(3);
    args.epilogue = {static_cast<Pointwise>(dice.between(0, static_cast<int>(Pointwise::kGeluTanh))),
                     0.2F,
                     0.5F,
                     scales ? -0.7F : 1,
                     scales ? 0.3F : 0,
                     dice.one_in(2)};
    if (dice.one_in(2)) args.residual = floats(residual);
  }

  Guarded run(const kernels::Variant<PackedConvArgs>& variant, int threads) {
    Guarded y(args.shape.y_size(), kFloat32);
    args.y = floats(y);
    run_variant(variant, args, threads);
    return y;
  }

  Guarded x, weight, bias, residual, packed_weight, packed_bias;
  PackedConvArgs args;
};

// Checks each variant on 1, 2 and 5 threads. Winograd's must accept the problem if it is allowed.
void check_shape(const ConvShape& s, Dice& dice, bool planar = false, bool winograd = false) {
  const auto text = [](const ConvAxis& a) { return Shape{a.input, a.output, a.taps, a.stride, a.padding, a.dilation}; };
  INFO(concat(Shape{s.batch, s.groups, s.in_channels, s.out_channels}, text(s.rows), text(s.columns)));
  Problem problem(s, dice);
  problem.draw_epilogue(dice);
  problem.args.planar = planar && !is_depthwise(s);
  problem.args.winograd = winograd;
  const Guarded expected = problem.run(packed_conv.variants.back(), 2);
  for (const auto& variant : packed_conv.variants.first(packed_conv.variants.size() - 1)) {
    if (!is_supported(variant.backend)) continue;
    INFO(std::string(to_string(variant.backend)), " ", std::string(variant.algorithm ? variant.algorithm : "direct"));
    REQUIRE(variant.can_run(problem.args) == (variant.algorithm == nullptr || winograd));
    if (!variant.can_run(problem.args)) continue;
    const Guarded actual = problem.run(variant, 1);
    // As for the plain convolution: a rounding for each term of a sum that grows like their root.
    const double unit = epsilon(kFloat32);
    check_near(actual, expected, unit, unit * static_cast<double>(s.in_channels * s.taps() + 8));
    for (const int threads : {2, 5}) CHECK(problem.run(variant, threads).same_bits(actual));
  }
}

TEST_CASE("packed_conv: the reference is the plain convolution") {
  for (int seed = 0; seed < 20; ++seed) {
    Dice dice(seed);
    const ConvShape s = {dice.between(1, 2),  dice.between(1, 3), dice.between(1, 4),
                         dice.between(1, 35), any_axis(dice),     any_axis(dice)};
    Problem problem(s, dice);
    Guarded expected(s.y_size(), kFloat32);
    const kernels::ConvArgs plain = {s, problem.x.in(), problem.weight.in(), {}, problem.bias.in()};
    for (int64_t i = 0; i < s.y_size(); ++i) expected.out().set(i, kernels::reference::conv_element(plain, i));
    check_near(problem.run(packed_conv.variants.back(), 1), expected, 0, 0);
  }
}

TEST_CASE("packed_conv: variants agree on small random geometries") {
  for (int seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const ConvShape s = {dice.between(1, 2),
                         dice.pick({1, 1, 1, 2, 3}),
                         dice.between(1, dice.pick({3, 20})),
                         dice.between(1, dice.pick({3, 20, 70})),
                         any_axis(dice),
                         any_axis(dice)};
    check_shape(s, dice, dice.one_in(3));
  }
}

TEST_CASE("packed_conv: variants agree on depthwise layers") {
  for (int seed = 0; seed < 60; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const int64_t taps = dice.pick({3, 5, 7});
    const ConvAxis usual = axis(dice.between(1, 21), taps, dice.between(1, 2), taps / 2, taps / 2);
    check_shape(
        {dice.between(1, 2), dice.between(2, 50), 1, 1, any_axis(dice), dice.one_in(3) ? any_axis(dice) : usual}, dice);
  }
}

TEST_CASE("packed_conv: variants agree on every height and width of tile") {
  Dice dice(1);
  for (int64_t pixels = 1; pixels <= 17; ++pixels) {
    for (const int64_t outputs : {8, 13, 24, 32, 40, 64, 88}) check_shape({1, 1, 5, outputs, {}, axis(pixels)}, dice);
  }
}

TEST_CASE("packed_conv: variants agree where the work is cut into boxes, runs and parts of the depth") {
  Dice dice(2);
  check_shape({1, 1, 1100, 70, {}, axis(9)}, dice);
  check_shape({1, 1, 300, 700, {}, axis(1)}, dice);
  check_shape({3, 1, 8, 24, axis(15), axis(23)}, dice);
  check_shape({2, 1, 6, 24, axis(15), axis(23)}, dice, true);
  check_shape({1, 1, 4, 20, {}, axis(700, 7, 1, 36, 36, 12)}, dice);
  check_shape({2, 1, 3, 16, axis(41, 3, 2, 0, 1), axis(37, 3, 2, 1, 1)}, dice, true);
  check_shape({1, 1, 64, 150, axis(7, 3, 2, 1, 1), axis(7, 3, 2, 1, 1)}, dice);
  check_shape({1, 1, 5, 9, axis(40, 2, 3), axis(70, 2, 2)}, dice);
  check_shape({1, 2, 3, 5, axis(9, 3, 1, 1 << 20, 1 << 20, 1 << 20), axis(9, 2, 1 << 20, 1, 1 << 21)}, dice);
}

TEST_CASE("packed_conv: Winograd's variants agree, with any margins") {
  Dice dice(3);
  const auto side = [](int64_t size, int64_t before = 1, int64_t after = 1) { return axis(size, 3, 1, before, after); };
  check_shape({1, 1, 70, 56, side(7), side(7)}, dice, false, true);
  check_shape({1, 1, 48, 40, side(8), side(11)}, dice, false, true);
  check_shape({1, 1, 40, 21, side(16, 0, 2), side(18, 0, 0)}, dice, false, true);
  check_shape({2, 1, 16, 16, side(23, 3, 0), side(30, 1, 3)}, dice, false, true);
}

TEST_CASE("packed_conv: a sentinel or a mask leaves each result to its own window") {
  for (const bool masked : {false, true}) {
    for (const int64_t pixel : {0, 4 * 12 + 3, 12 * 12 - 1}) {
      Dice dice(5);
      Problem problem({1, 1, 32, 32, axis(12, 3, 1, 1, 1), axis(12, 3, 1, 1, 1)}, dice);
      std::fill_n(floats(problem.x) + pixel * 32, masked ? 32 : 1, masked ? 0.0F : -9999.0F);
      problem.args.winograd = true;
      // Each of Winograd's variants has a direct one for the same instructions.
      for (const auto& variant : packed_conv.variants) {
        if (variant.algorithm == nullptr || !is_supported(variant.backend)) continue;
        const auto direct = std::ranges::find_if(packed_conv.variants, [&](const auto& other) {
          return other.backend == variant.backend && other.algorithm == nullptr;
        });
        REQUIRE(variant.can_run(problem.args));
        CHECK(problem.run(variant, 2).same_bits(problem.run(*direct, 2)));
      }
    }
  }
}

TEST_CASE("packed_conv: an infinity or a NaN reaches only the windows that hold it") {
  for (const float special : {std::numeric_limits<float>::infinity(), std::numeric_limits<float>::quiet_NaN()}) {
    for (const Pointwise activation : {Pointwise::kNone, Pointwise::kRelu, Pointwise::kClip, Pointwise::kTanh}) {
      Dice dice(4);
      Problem problem({1, 1, 32, 32, axis(12, 3, 1, 1, 1), axis(12, 3, 1, 1, 1)}, dice);
      floats(problem.x)[(5 * 12 + 6) * 32 + 3] = special;
      problem.args.epilogue = {activation, -1, 1};
      problem.args.winograd = true;
      Guarded expected = problem.run(packed_conv.variants.back(), 2);
      for (const auto& variant : packed_conv.variants.first(packed_conv.variants.size() - 1)) {
        if (!is_supported(variant.backend)) continue;
        REQUIRE(variant.can_run(problem.args));
        Guarded actual = problem.run(variant, 2);
        int64_t wrong = 0;
        for (int64_t i = 0; i < actual.size(); ++i) {
          const float a = floats(actual)[i];
          const float b = floats(expected)[i];
          wrong += a == b || (std::isnan(a) && std::isnan(b)) || std::abs(a - b) < 1e-4F ? 0 : 1;
        }
        CHECK(wrong == 0);
      }
    }
  }
}

}  // namespace
}  // namespace wick::test
