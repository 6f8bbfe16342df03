// Compact matrices: what quantizing keeps, and their products and gradients.
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

TEST_CASE("compact: int8 keeps each value to half a step of its own block") {
  manual_seed(1);
  const Tensor sizes = tensor({1e-20, 0.0, 1.0, 1e6}).view({1, 4, 1});
  const Tensor blocks = randn({5, 4, 32}) * sizes;
  const CompactMatrix matrix = compact(blocks.flatten(1), kInt8);
  CHECK(matrix.values.nbytes() + matrix.scales.nbytes() == 5 * 4 * 36);
  const Tensor errors = abs(widen(matrix).view({5, 4, 32}) - blocks);
  CHECK(all(errors <= amax(abs(blocks), -1, true) * (0.5001 / 127)).item<bool>());
  CHECK(amax(abs(matrix.values.to(kInt64))).item<int64_t>() == 127);
}

TEST_CASE("compact: products, lookups and gradients are those of the widened matrix") {
  manual_seed(2);
  for (const DType dtype : {kFloat32, kFloat16, kBFloat16, kInt8}) {
    for (const Shape& shape : {Shape{37, 64}, Shape{1, 32}}) {
      const CompactMatrix weight = compact(randn(shape), dtype);
      for (const int64_t rows : {0, 1, 5, 40}) {
        const Tensor x = randn({rows, shape[1]}).requires_grad_();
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

TEST_CASE("compact: what it cannot do is refused") {
  const CompactMatrix weight = compact(ones({2, 32}), kInt8);
  check_throws([] { compact(ones({2, 33}), kInt8); }, "multiple of 32");
  check_throws([] { compact(ones({2, 32}), kInt32); }, "got int32");
  check_throws([&] { compact_linear(ones(31), weight); }, "[31] and [2, 32]");
  check_throws([&] { compact_linear(ones(32, kFloat64), weight); }, "got float64");
  check_throws([&] { compact_linear(ones(32), {weight.values}); }, "without scales");
  check_throws([&] { compact_linear(ones(32), {weight.values, ones({1, 1})}); }, "not as compact() makes them");
  check_throws([&] { compact_embedding(weight, tensor({2})); }, "out of range");
  nn::CompactLinear layer(weight);
  layer.requires_grad_(true);
  check_throws([&] { layer(ones(32)); }, "must be frozen");
}

}  // namespace
}  // namespace wick::test
