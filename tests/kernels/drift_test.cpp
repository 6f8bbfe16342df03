// Sums of millions of equal terms, whose values are known. tests/ops/long_sums_test.cpp has shorter ones for every op.
#include <cmath>

#include "tests/support/check.h"
#include "wick/attention.h"
#include "wick/compact.h"
#include "wick/ops.h"
#include "wick/optim/clip.h"
#include "wick/system.h"

namespace wick::test {
namespace {

constexpr int64_t kMillions = 4'800'000;

TEST_CASE("the mean of 4,800,000 values of 0.3 is 0.3, by pooling and by products") {
  const Tensor x = full({1, 1, kMillions}, 0.3);
  const Tensor weights = full({1, 1, kMillions}, 1.0 / kMillions);
  for (const std::string& variant : kernel_variants()) {
    INFO(variant);
    set_kernel_variant(variant);
    for (const Tensor& mean : {adaptive_avg_pool1d(x, 1), matmul(x.flatten(), weights.flatten())}) {
      check_close(mean.flatten(), full(1, 0.3), 1e-5, 0);
    }
  }
  set_kernel_variant("");
}

TEST_CASE("a long product with 8-bit weights finds the scale of each block") {
  constexpr int64_t kInputs = 70'016;
  const Tensor weight = (arange(3 * kInputs) / 1000 + 1).view({3, kInputs});
  const CompactMatrix matrix = compact(weight, kInt8);
  const Tensor expected = sum(widen(matrix), 1);
  for (const int64_t rows : {1, 5, 13}) {
    check_close(compact_linear(ones({rows, kInputs}), matrix), expected.expand({rows, 3}), 1e-5, 0);
  }
}

TEST_CASE("attention over many keys rescales all that it has summed when a later score is higher") {
  const Tensor keys = linspace(0, 12, 20'000).unsqueeze(1);
  const Tensor queries = tensor({{1.0}, {-1.0}, {0.1}});
  const Tensor exact = keys.to(kFloat64);
  check_close(attention(queries, keys, keys), attention(queries.to(kFloat64), exact, exact), 1e-5, 0);
}

TEST_CASE("the gradients of pooling are right across the segments of a long row") {
  const Tensor x = sin(arange(2 * 9001)).view({1, 2, 9001});
  const auto gradient = [&](DType dtype) {
    const Tensor leaf = x.to(dtype).detach().requires_grad_();
    const Tensor y = cat({max_pool1d(leaf, 5, 2, 2, 3), avg_pool1d(leaf, 300, 1, 7), adaptive_avg_pool1d(leaf, 7)}, 2);
    y.backward(cos(arange(y.numel())).view(y.sizes()).to(dtype));
    return leaf.grad();
  };
  check_close(gradient(kFloat32), gradient(kFloat64));
}

TEST_CASE("a long sum in float64 keeps float64's digits") {
  const Tensor x = full({1, 1, 1'000'000}, 0.3, kFloat64);
  for (const Tensor& result : {mean(x), adaptive_avg_pool1d(x, 1)}) {
    check_close(result.flatten(), full(1, 0.3, kFloat64), 1e-15, 0);
  }
}

TEST_CASE("an infinity in a long sum stays one") {
  for (const DType dtype : {kFloat32, kFloat64}) {
    const Tensor x = ones({1, 1, 70'000}, dtype);
    x[0][0][5].fill_(HUGE_VAL);
    for (const Tensor& result : {sum(x), adaptive_avg_pool1d(x, 1), conv1d(x, x), matmul(x[0], x[0].t())}) {
      CHECK(result.item<double>() == HUGE_VAL);
    }
  }
}

TEST_CASE("the norm that gradients are clipped by does not drift") {
  const Tensor parameter = empty(4'000'000).requires_grad_();
  parameter.mutable_grad() = full(parameter.sizes(), 0.3);
  CHECK(std::abs(optim::clip_grad_norm_({parameter}, 1e9) / 600 - 1) < 1e-5);
}

}  // namespace
}  // namespace wick::test
