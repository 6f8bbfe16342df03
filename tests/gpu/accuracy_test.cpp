// Inputs on which a kernel that is right for random ones goes wrong: long sums, outliers, and the ends of a range.
#include <cmath>

#include "tests/gpu/gpu.h"

namespace wick::test {
namespace {

// Equal terms round the same way each time, so the error of a plain float sum grows with their number.
constexpr double kTerm = 0.3;
constexpr int64_t kCount = 20'000;

Tensor terms(const Shape& shape) { return full(shape, kTerm).cuda(); }

void check_all(const Tensor& actual, double expected, const char* file = __builtin_FILE(),
               int line = __builtin_LINE()) {
  check_close(actual, full(actual.sizes(), expected, kFloat64), 1e-5, 0, file, line);
}

TEST_CASE("long sums over windows do not drift on a GPU") {
  NEEDS_GPUS(1);
  check_all(adaptive_avg_pool1d(terms({1, 1, kCount}), 1), kTerm);
  check_all(avg_pool2d(terms({1, 1, 200, 100}), {200, 100}), kTerm);
  const Tensor pixel = ones({1, 1, 1, 1}, kCUDA).requires_grad_();
  check_all(autograd::grad({adaptive_avg_pool2d(pixel, {200, 100})}, {pixel}, {terms({1, 1, 200, 100})})[0],
            kTerm * kCount);
}

TEST_CASE("a long sum by index does not drift on a GPU") {
  NEEDS_GPUS(1);
  const Tensor table = ones({1, 1}, kCUDA).requires_grad_();
  const Tensor rows = embedding(table, zeros(kCount, kInt64).cuda());
  check_all(autograd::grad({rows}, {table}, {terms({kCount, 1})})[0], kTerm * kCount);
}

TEST_CASE("long rows do not drift on a GPU") {
  NEEDS_GPUS(1);
  constexpr int64_t kSize = 1'000'000;
  check_all(rms_norm(terms({1, kSize}), kSize).narrow(1, 0, 1), 1);
}

TEST_CASE("attention over many keys does not drift on a GPU") {
  NEEDS_GPUS(1);
  constexpr int64_t kKeys = 100'000;
  const Tensor keys = terms({1, 1, kKeys, 1});
  keys.narrow(2, 0, 32).fill_(1.5);
  check_all(attention(ones({1, 1, 1, 1}, kCUDA), keys, terms({1, 1, kKeys, 1})), kTerm);
}

TEST_CASE("a long sum keeps an infinity on a GPU") {
  NEEDS_GPUS(1);
  const Tensor x = terms({1, 1, 5000});
  x.narrow(2, 3, 1).fill_(INFINITY);
  CHECK(sum(x).item<float>() == INFINITY);
  CHECK(adaptive_avg_pool1d(x, 1).item<float>() == INFINITY);
}

TEST_CASE("each result of a convolution on a GPU comes from its own window") {
  NEEDS_GPUS(1);
  const auto results = [](Device device) {
    const auto spiked = [&](int64_t side) {
      const Tensor image = ones({1, 8, side, side});
      image[0][0][0][0].fill_(-1e9);
      return image.to(device);
    };
    const Tensor x = spiked(8).requires_grad_();
    const Tensor weight = ones({8, 8, 3, 3}, device).requires_grad_();
    const Tensor y = conv2d(x, weight);
    const Tensor dx = autograd::grad({y}, {x}, {spiked(6)})[0];
    return Tensors{y, dx, autograd::grad({conv2d(x, weight)}, {weight}, {ones_like(y)})[0]};
  };
  const Tensors expected = results(kCPU);
  for (const bool benchmark : {false, true}) {
    cudnn::set_benchmark(benchmark);
    const Tensors actual = results(kCUDA);
    for (size_t i = 0; i < expected.size(); ++i) check_close(actual[i], expected[i], 1e-5, 0);
  }
  cudnn::set_benchmark(false);
}

TEST_CASE("a token that is not finite spoils only what sees it on a GPU") {
  NEEDS_GPUS(1);
  // The first three queries do not see the last key, and the first query sees only the first.
  const auto results = [](const Tensors& x, const AttentionOptions& options) {
    Tensors inputs;
    for (int i = 0; i < 3; ++i) inputs.push_back(x[i].cuda().requires_grad_());
    const Tensor y = attention(inputs[0], inputs[1], inputs[2], options);
    const Tensors gradients = autograd::grad({y}, inputs, {x[3].cuda()});
    return Tensors{y.narrow(2, 0, 3), gradients[0].narrow(2, 0, 3), gradients[1].narrow(2, 1, 3),
                   gradients[2].narrow(2, 1, 3)};
  };
  const Tensor mask = (arange(4).unsqueeze(1) >= arange(4)).cuda();
  for (const DType dtype : {kFloat16, kFloat32}) {
    for (const AttentionOptions& options : {AttentionOptions{.causal = Causal::kTopLeft}, {.mask = mask}}) {
      const Tensors clean = {randn({1, 1, 4, 8}, dtype), randn({1, 1, 4, 8}, dtype), randn({1, 1, 4, 8}, dtype),
                             randn({1, 1, 4, 8}, dtype)};
      const Tensors expected = results(clean, options);
      for (const int operand : {0, 1, 2, 3}) {  // the queries, the keys, the values and the upstream gradient
        INFO("operand ", operand);
        const bool is_of_keys = operand == 1 || operand == 2;
        Tensors planted = clean;
        planted[operand] = clean[operand].clone();
        planted[operand][0][0][is_of_keys ? 3 : 0].fill_(operand < 2 ? NAN : INFINITY);
        const Tensors actual = results(planted, options);
        const double tolerance = dtype == kFloat16 ? 4 * 0x1p-10 : 0;  // another kernel may have computed it
        for (const int i : {is_of_keys ? 0 : 2, is_of_keys ? 1 : 3})
          check_close(actual[i], expected[i], tolerance, tolerance);
      }
    }
  }
}

TEST_CASE("a uniform draw on a GPU stays below its bound, and is the CPU's") {
  NEEDS_GPUS(1);
  for (const DType dtype : {kBFloat16, kFloat16, kFloat32, kFloat64}) {
    const double low = dtype == kFloat64 ? 0x1p50 : dtype == kFloat32 ? 0x1p20 : 5;
    const auto draw = [&](Device device) {
      manual_seed(1);
      return empty(4000, TensorOptions(device).dtype(dtype)).uniform_(low, low + 1).cpu();
    };
    CHECK(amax(draw(kCUDA)).item<double>() < low + 1);
    CHECK(amin(draw(kCUDA)).item<double>() >= low);
    check_close(draw(kCUDA), draw(kCPU), 0, 0);
  }
}

}  // namespace
}  // namespace wick::test
