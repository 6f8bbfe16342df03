// Compact matrices: what quantizing keeps, and their products and gradients.
#include "tests/support/check.h"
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
