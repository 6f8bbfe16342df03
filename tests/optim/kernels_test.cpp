// Checks each variant of the optimizer kernels against its reference.
#include <limits>

#include "kernels/optimizer/optimizer.h"
#include "tests/kernels/guarded.h"

namespace wick::test {
namespace {

using kernels::Variant;

// Empty, shorter than a vector, with a tail, and more than one task.
constexpr int64_t kSizes[] = {0, 1, 7, 8, 45, 2 * kernels::kTaskElements + 3};
constexpr DType kTypes[] = {kFloat32, kFloat16, kBFloat16};

// Calls check(variant, size, dtype) for each variant that this machine has.
template <class Args, class Check>
void for_each_case(const kernels::Kernel<Args>& kernel, const Check& check) {
  for (const Variant<Args>& variant : kernel.variants) {
    if (!is_supported(variant.backend)) continue;
    for (const int64_t size : kSizes) {
      for (const DType dtype : kTypes) {
        INFO(to_string(variant.backend), ", ", size, " elements of ", to_string(dtype));
        check(variant, size, dtype);
      }
    }
  }
}

Guarded positive(int64_t size, Dice& dice) {
  Guarded values(size, kFloat32, dice);
  for (int64_t i = 0; i < size; ++i) values.out().set(i, 0.01 + std::abs(values.in()[i]));
  return values;
}

// `run(variant, threads)` gives the arrays that a kernel changed, of which the first has `dtype`.
template <class Args, class Run>
void compare(const kernels::Kernel<Args>& kernel, const Variant<Args>& variant, DType dtype, const Run& run) {
  const std::vector<Guarded> expected = run(kernel.variants.back(), 1);
  const std::vector<Guarded> actual = run(variant, 1);
  const std::vector<Guarded> threaded = run(variant, 3);
  for (size_t i = 0; i < expected.size(); ++i) {
    check_near(actual[i], expected[i], epsilon(i == 0 ? dtype : kFloat32), 4 * epsilon(kFloat32));
    CHECK(actual[i].same_bits(threaded[i]));
  }
}

TEST_CASE("adam variants agree with the reference") {
  for_each_case(kernels::adam, [](const auto& variant, int64_t size, DType dtype) {
    for (const bool extras : {false, true}) {
      compare(kernels::adam, variant, dtype, [&](const auto& chosen, int threads) {
        Dice dice(1);
        const Guarded gradient(size, dtype, dice);
        std::vector<Guarded> arrays = {
            {size, dtype, dice}, {size, kFloat32, dice}, positive(size, dice), positive(size, dice)};
        const kernels::AdamArgs args{.size = size,
                                     .parameter = arrays[0].out(),
                                     .gradient = gradient.in(),
                                     .mean = arrays[1].out(),
                                     .square = arrays[2].out(),
                                     .max_square = extras ? arrays[3].out() : kernels::Output(),
                                     .beta1 = 0.9,
                                     .beta2 = 0.98,
                                     .eps = 1e-3,
                                     .step_size = 0.1,
                                     .root_correction = 0.6,
                                     .l2 = extras ? 0.2 : 0,
                                     .decay = extras ? 0.9 : 1};
        run_variant(chosen, args, threads);
        return arrays;
      });
    }
  });
}

TEST_CASE("sgd variants agree with the reference") {
  for_each_case(kernels::sgd, [](const auto& variant, int64_t size, DType dtype) {
    for (const int extras : {0, 1, 2}) {
      compare(kernels::sgd, variant, dtype, [&](const auto& chosen, int threads) {
        Dice dice(2);
        const Guarded gradient(size, dtype, dice);
        std::vector<Guarded> arrays = {{size, dtype, dice}, {size, kFloat32, dice}};
        const kernels::SgdArgs args{.size = size,
                                    .parameter = arrays[0].out(),
                                    .gradient = gradient.in(),
                                    .velocity = extras > 0 ? arrays[1].out() : kernels::Output(),
                                    .lr = 0.1,
                                    .momentum = 0.9,
                                    .dampening = 0.25,
                                    .l2 = 0.1 * extras,
                                    .nesterov = extras == 2};
        run_variant(chosen, args, threads);
        return arrays;
      });
    }
  });
}

TEST_CASE("unscale variants multiply, and notice an overflow wherever it is") {
  for_each_case(kernels::unscale, [](const auto& variant, int64_t size, DType dtype) {
    compare(kernels::unscale, variant, dtype, [&](const auto& chosen, int threads) {
      Dice dice(3);
      std::vector<Guarded> arrays = {{size, dtype, dice}};
      float overflow = 0;
      run_variant(chosen, {size, arrays[0].out(), 0.3, {&overflow}}, threads);
      CHECK(overflow == 0);
      return arrays;
    });
    if (size == 0) return;
    const double nearly_too_large = dtype == kFloat16 ? 6e4 : 3e38;
    for (const double bad : {std::nan(""), -std::numeric_limits<double>::infinity(), nearly_too_large}) {
      for (const int64_t position : {int64_t{0}, size / 2, size - 1}) {
        Dice dice(4);
        Guarded values(size, dtype, dice);
        values.out().set(position, bad);
        float overflow = 0;
        run_variant(variant, {size, values.out(), 2, {&overflow}}, 2);
        CHECK(overflow == 1);
      }
    }
  });
}

TEST_CASE("sum_of_squares variants add to the total, with the same bits on any number of threads") {
  for_each_case(kernels::sum_of_squares, [](const auto& variant, int64_t size, DType dtype) {
    Dice dice(5);
    const Guarded values(size, dtype, dice);
    double expected = 2;
    for (int64_t i = 0; i < size; ++i) expected += values.in()[i] * values.in()[i];
    double alone = 2;
    double threaded = 2;
    run_variant(variant, {size, values.in(), {&alone, kFloat64}}, 1);
    run_variant(variant, {size, values.in(), {&threaded, kFloat64}}, 3);
    CHECK(std::abs(alone - expected) <= 2e-6 * expected);
    CHECK(alone == threaded);
  });
}

}  // namespace
}  // namespace wick::test
