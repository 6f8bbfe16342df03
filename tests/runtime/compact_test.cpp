// Compact matrices: what quantizing keeps, and their products and gradients.
#include "runtime/ops/compact.h"

#include <cmath>

#include "tests/support/check.h"
#include "tests/support/thread_count.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

// Values that the rounding of activations leaves as they are: in each block, whole steps of its largest's 127th.
Tensor whole_steps(int64_t rows, int64_t columns) {
  const Tensor steps = randint(-127, 128, {rows, columns / 32, 32}).to(kFloat32);
  steps.select(2, 5).fill_(127);
  return (steps * (rand({rows, columns / 32, 1}) + 0.1) / 100).flatten(1);
}

TEST_CASE("compact: int8 keeps each value to half a step of its own block") {
  manual_seed(1);
  const Tensor sizes = tensor({0.01, 0.0, 1.0, 1e6}).view({1, 4, 1});
  const Tensor blocks = randn({5, 4, 32}) * sizes;
  const CompactMatrix matrix = compact(blocks.flatten(1), kInt8);
  CHECK(to_blocks(matrix).nbytes() == 5 * 4 * 34);
  const Tensor errors = abs(widen(matrix).view({5, 4, 32}) - blocks);
  // The step is a float16.
  CHECK(all(errors <= amax(abs(blocks), -1, true) * (0.5 * (1 + 0x1p-10) / 127)).item<bool>());
}

TEST_CASE("compact: products, lookups and gradients are those of the widened matrix") {
  manual_seed(2);
  for (const WeightType type : weight_types()) {
    INFO(std::string(to_string(type)));
    const int64_t block = std::max<int64_t>(type.block_size(), 32);
    for (const Shape& shape : {Shape{37, 2 * block}, Shape{1, block}}) {
      const CompactMatrix weight = compact(randn(shape) * std::sqrt(32.0 / static_cast<double>(block)), type);
      for (const int64_t rows : {0, 1, 5, 70}) {
        const Tensor x = whole_steps(rows, shape[1]).requires_grad_();
        const Tensor bias = randn(shape[0]).requires_grad_();
        const Epilogue epilogue{.activation = Activation::kSilu, .residual = randn({rows, shape[0]})};
        const Tensor actual = compact_linear(x, weight, bias, epilogue);
        const Tensor expected = linear(x, widen(weight), bias, epilogue);
        check_close(actual, expected, 1e-5, 2e-5);
        const Tensor upstream = randn_like(expected);
        const std::vector<Tensor> found = autograd::grad({actual}, {x, bias}, {upstream});
        const std::vector<Tensor> wanted = autograd::grad({expected}, {x, bias}, {upstream});
        for (const int i : {0, 1}) check_close(found[i], wanted[i], 1e-5, 5e-5);
      }
      const Tensor ids = randint(shape[0], {2, 3});
      CHECK(equal(compact_embedding(weight, ids), embedding(widen(weight), ids)));
      CHECK(autocast(kFloat16, [&] { return compact_linear(ones(shape[1]), weight); }).dtype() == kFloat16);
    }
  }
}

// GPT-2's head gets such inputs: a few columns are hundreds of times the others, which hold what tells tokens apart.
TEST_CASE("compact: outliers in the input do not wipe out the values beside them") {
  manual_seed(9);
  const Tensor usual = randn({5, 256});
  const Tensor x = usual.clone();
  for (const int64_t column : {3, 40, 41, 63, 255}) x.select(1, column).fill_(column % 2 == 0 ? 600 : -500);
  for (const WeightType type : weight_types()) {
    if (!type.is_quantized()) continue;
    INFO(std::string(to_string(type)));
    const CompactMatrix weight = compact(randn({40, 256}), type);
    const auto error = [&](const Tensor& input) {
      return sqrt(mean(square(compact_linear(input, weight) - linear(input, widen(weight))))).item<double>();
    };
    // With 8 bits alone, it is about a hundred times as large.
    CHECK(error(x) < 1.5 * error(usual));
  }
}

TEST_CASE("compact: the gradient of a tall quantized matrix sums all its strips") {
  manual_seed(3);
  const CompactMatrix weight = compact(randn({600, 1024}), kInt8);
  const Tensor x = randn({2, 1024}).requires_grad_();
  const Tensor upstream = randn({2, 600});
  check_close(autograd::grad({compact_linear(x, weight)}, {x}, {upstream})[0], matmul(upstream, widen(weight)), 1e-5,
              1e-4);
}

TEST_CASE("compact: blocks come back as they were given, and are as near as their bits allow") {
  manual_seed(4);
  for (const WeightType type : weight_types()) {
    if (!type.is_quantized()) continue;
    INFO(std::string(to_string(type)));
    const Tensor bytes = randint(256, {35, type.bytes(512)}).to(kUInt8);
    CHECK(equal(to_blocks(from_blocks(bytes, type.quantization)), bytes));
    const Tensor matrix = randn({35, 512});
    const int64_t bits = type.bytes(256) / 32 - (type == kQ4_1 || type == kQ5_1 ? 1 : 0);
    // A step is about 4.4 deviations over the levels, and the error is that over the root of 12.
    CHECK(sqrt(mean(pow(widen(compact(matrix, type)) - matrix, 2))).item<double>() < 1.7 / (1 << bits));
  }
}

constexpr Quantization kFormats[] = {kQ8_0, kQ4_0, kQ4_1, kQ5_0, kQ5_1, kQ4_K, kQ5_K, kQ6_K, kIQ4_NL};

Tensor searched(const Tensor& matrix, Quantization format, const kernels::ErrorFeedback& feedback = {}) {
  return widen(round_matrix(matrix, {.format = format, .feedback = feedback}));
}

double squared(const Tensor& errors) { return sum(square(errors.to(kFloat64))).item<double>(); }

TEST_CASE("rounding: the search comes near the best of all scales") {
  manual_seed(5);
  const Tensor x = randn({12, 1, 32});
  // The least error of each block on any of these grids.
  const auto best = [&](const Tensor& scales, const Tensor& minimums, int lowest, int highest) {
    const Tensor scale = scales.to(kFloat16).to(kFloat32);
    const Tensor above = x - minimums.to(kFloat16).to(kFloat32);
    return sum(amin(sum(square(scale * clamp(round(above / scale), lowest, highest) - above), 2), 1)).item<double>();
  };
  const auto found = [&](Quantization format) { return squared(searched(x.squeeze(1), format) - x.squeeze(1)); };
  const Tensor spans = linspace(0.75, 1.35, 300).unsqueeze(1) * amax(abs(x), 2, true);
  const Tensor either = cat({spans, -spans}, 1);
  CHECK(found(kQ4_0) < 1.01 * best(either / 8, zeros(1), -8, 7));
  CHECK(found(kQ5_0) < 1.01 * best(either / 16, zeros(1), -16, 15));
  CHECK(found(kQ8_0) < 1.10 * best(spans / 127, zeros(1), -127, 127));

  const Tensor range = amax(x, 2, true) - amin(x, 2, true);
  const Tensor widths = linspace(0.9, 1.06, 25).repeat(25).unsqueeze(1) * range;
  const Tensor shifts = linspace(-0.04, 0.06, 25).unsqueeze(1).repeat({1, 25}).view({-1, 1}) * range;
  CHECK(found(kQ4_1) < 1.02 * best(widths / 15, amin(x, 2, true) + shifts, 0, 15));
  CHECK(found(kQ5_1) < 1.02 * best(widths / 31, amin(x, 2, true) + shifts, 0, 31));
}

TEST_CASE("rounding: zeros, constants, and values that are tiny, huge or all on one side") {
  manual_seed(6);
  const Tensor x = randn({2, 256});
  for (const Quantization format : kFormats) {
    INFO(std::string(to_string(format)));
    const auto share_lost = [&](const Tensor& matrix) {
      return squared(searched(matrix, format) - matrix) / squared(matrix);
    };
    CHECK(equal(searched(zeros({1, 256}), format), zeros({1, 256})));
    CHECK(share_lost(tensor({0.37, -5.1}).unsqueeze(1).repeat({1, 256})) < 1e-6);
    CHECK(share_lost(x * 1e4) < 1.3 * share_lost(x));
    CHECK(share_lost(x * 2e-6) < 0.03);  // float16 has few steps there
    CHECK(share_lost(x * 1e-30) <= 1);
    for (const int side : {1, -1}) CHECK(share_lost(side * (abs(x) + 1)) < 0.01);
    if (format == kQ4_1 || format == kQ4_K) CHECK(squared(searched(x + 50, format) - 50 - x) < 0.01 * squared(x));
    for (const double flaw : {std::nan(""), HUGE_VAL, -1e9}) {
      const Tensor flawed = x.clone();
      flawed[1][200] = flaw;
      check_throws([&] { compact(flawed, format); }, "not finite");
    }
  }
}

TEST_CASE("rounding: int8 takes one pass, after which its values stay as they are") {
  manual_seed(7);
  const Tensor x = (randn({5, 64}) * tensor({1.0, 1e-3, 3e-5, 1e-8, 1e5}).unsqueeze(1)).to(kBFloat16);
  const CompactMatrix once = compact(x, kInt8);
  for (const std::string& variant : kernel_variants()) {
    set_kernel_variant(variant);
    for (const Tensor& same : {x, x.to(kFloat32), widen(once)})
      CHECK(equal(to_blocks(compact(same, kInt8)), to_blocks(once)));
  }
  set_kernel_variant("");
}

TEST_CASE("rounding: feedback lowers the loss that it is given, on any variant and any number of threads") {
  manual_seed(8);
  const int64_t n = 512;
  // Each column can cancel most of the error of the one before it. They go from the last to the first.
  const Tensor order = flip(arange(n), 0);
  const Tensor factor = eye(n) + 0.9 * (arange(n).unsqueeze(1) - arange(n) > 0) *
                                     exp(-0.1 * abs(arange(n).unsqueeze(1) - arange(n) - 1).to(kFloat32));
  const Tensor weights = rand(n) + 0.5;
  const kernels::ErrorFeedback feedback{order.data_ptr<int64_t>(), factor.data_ptr<float>(), weights.data_ptr<float>()};
  const Tensor x = randn({17, n});
  const auto loss = [&](const Tensor& rounded) {
    return squared(linear(flip(rounded - x.narrow(0, 0, rounded.size(0)), 1), factor) * sqrt(weights));
  };
  for (const Quantization format : kFormats) {
    INFO(std::string(to_string(format)));
    CHECK(loss(searched(x, format, feedback)) < 0.4 * loss(searched(x, format)));
  }
  for (const Quantization format : {kIQ4_NL, kQ4_K}) {
    const Tensor row = x.narrow(0, 0, 1);
    const double expected[] = {squared(searched(row, format) - row), loss(searched(row, format, feedback))};
    for (const std::string& variant : kernel_variants()) {
      if (variant == "eigen") continue;
      set_kernel_variant(variant);
      CHECK(squared(searched(row, format) - row) == doctest::Approx(expected[0]).epsilon(1e-3));
      CHECK(loss(searched(row, format, feedback)) == doctest::Approx(expected[1]).epsilon(1e-3));
    }
    set_kernel_variant("");
  }
  const auto on_threads = [&](int count) {
    const ThreadCount threads(count);
    return searched(x, kQ4_0, feedback);
  };
  CHECK(equal(on_threads(1), on_threads(3)));
}

TEST_CASE("compact: what it cannot do is refused") {
  const CompactMatrix weight = compact(ones({2, 32}), kInt8);
  check_throws([] { compact(ones({2, 33}), kInt8); }, "multiple of 32");
  check_throws([] { compact(ones({2, 64}), kQ4_K); }, "multiple of 256");
  check_throws([] { compact(ones({2, 32}), kInt32); }, "got int32");
  check_throws([] { compact(ones({2, 32}) * 1e30, kQ4_0); }, "not finite as q4_0");
  check_throws([] { from_blocks(ones({2, 35}, kUInt8), kQ8_0); }, "not the blocks of q8_0");
  check_throws([&] { weight.rows(1, 1); }, "from row 1");
  check_throws([&] { compact_linear(ones(31), weight); }, "[31] and [2, 32]");
  check_throws([&] { compact_linear(ones(32, kFloat64), weight); }, "got float64");
  check_throws([&] { compact_linear(ones(32), {weight.values}); }, "without blocks");
  check_throws([&] { compact_linear(ones(32), {weight.values, kQ4_0, {2, 32}}); }, "not as compact() makes them");
  check_throws([&] { compact_embedding(weight, tensor({2})); }, "out of range");
  nn::CompactLinear layer(compact(ones({2, 32}), kFloat16));
  layer.requires_grad_(true);
  check_throws([&] { layer(ones(32)); }, "must be frozen");
}

}  // namespace
}  // namespace wick::test
