// The layers without weights pass their arguments on to their ops.
#include "tests/support/check.h"
#include "wick/wick.h"

namespace wick::test {
namespace {

TEST_CASE("each activation layer is its op") {
  const Tensor x = 4 * randn({2, 3, 5});
  const std::pair<Tensor, Tensor> pairs[] = {{nn::Identity()(x), x},
                                             {nn::Flatten()(x), x.view({2, 15})},
                                             {nn::ReLU6()(x), relu6(x)},
                                             {nn::SiLU()(x), silu(x)},
                                             {nn::SELU()(x), selu(x)},
                                             {nn::Mish()(x), mish(x)},
                                             {nn::Hardsigmoid()(x), hardsigmoid(x)},
                                             {nn::Hardswish()(x), hardswish(x)},
                                             {nn::GELU("tanh")(x), gelu(x, "tanh")},
                                             {nn::LeakyReLU(0.3)(x), leaky_relu(x, 0.3)},
                                             {nn::ELU(0.3)(x), elu(x, 0.3)},
                                             {nn::Softplus(2, 3)(x), softplus(x, 2, 3)},
                                             {nn::Softmax(1)(x), softmax(x, 1)},
                                             {nn::LogSoftmax(0)(x), log_softmax(x, 0)}};
  for (const auto& [actual, expected] : pairs) check_close(actual, expected, 0, 0);
}

TEST_CASE("Dropout2d drops whole channels, and only in training") {
  nn::Dropout2d layer(0.5);
  const Tensor x = ones({8, 16, 2, 3});
  const Tensor means = mean(layer(x), {2, 3});
  CHECK(all(logical_or(means == 0, means == 2)).item<bool>());
  CHECK(mean(means).item<double>() == doctest::Approx(1).epsilon(0.2));
  layer.eval();
  CHECK(layer(x).is_same(x));
}

}  // namespace
}  // namespace wick::test
