// The rows of the activations.
#include <cmath>
#include <numbers>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

using enum Gives;

Row fused(const std::string& name, const Call& call, const Reference& reference) {
  return {
      name, call, reference, singles(), Takes::kAll, kFloat32ForIntegers, Autocast::kUnchanged, Derivatives::kFirst};
}

double tanh_gelu(double x) {
  return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * std::pow(x, 3))));
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }
double soft_maximum(double x) { return largest({x, 0}) + std::log1p(std::exp(-std::abs(x))); }  // of x and 0
double exponential_unit(double x, double alpha) { return x > 0 ? x : alpha * std::expm1(x); }

// Reaches kinks that lie beyond the arguments' range. It is exact, and keeps the dtype.
Tensor stretched(const Tensor& x, int power_of_two) { return (x * power_of_two).to(x.dtype()); }

Array gated(const Array& x, int64_t dim) {
  const size_t d = wrapped(dim, x.shape);
  const int64_t half = x.shape[d] / 2;
  return generate(with(x.shape, dim, half),
                  [&](const Shape& i) { return x[i] * logistic(x[with(i, dim, i[d] + half)]); });
}

Array sloped(Ref x) {
  return generate(x[0].shape, [&](const Shape& i) { return x[0][i] * (x[0][i] > 0 ? 1 : x[1][i[1]]); });
}

Array without_channels(Ref x) {
  return generate(x[0].shape,
                  [&](const Shape& i) { return x[0][i] * dropout_factor(0.5, i[0] * x[0].shape[1] + i[1]); });
}

}  // namespace

// clang-format off
Rows activation_rows() {
  return {
      {.name = "relu", .call = CALL(relu(x[0])), .reference = FORMULA(largest({x[0], 0})), .samples = singles(),
       .takes = Takes::kNumbers, .spellings = {{"Tensor::relu", CALL(x[0].relu())}}},
      fused("silu", CALL(silu(x[0])), FORMULA(x[0] * (1 + std::tanh(x[0] / 2)) / 2)),
      fused("gelu", CALL(gelu(x[0])), FORMULA(x[0] * (1 + std::erf(x[0] / std::sqrt(2))) / 2)),
      fused("gelu tanh", CALL(gelu(x[0], "tanh")), FORMULA(tanh_gelu(x[0]))),
      {"leaky_relu", CALL(leaky_relu(x[0], 0.2)), FORMULA(x[0] > 0 ? x[0] : 0.2 * x[0]), singles()},
      {"elu", CALL(elu(x[0], 0.7)), FORMULA(exponential_unit(x[0], 0.7)), singles()},
      {"celu", CALL(celu(x[0], 0.7)), FORMULA(0.7 * exponential_unit(x[0] / 0.7, 1)), singles()},
      {"prelu", CALL(prelu(x[0], x[1])), sloped, {{any({2, 3, 5}), any({3})}, {any({3, 7}), any({1})}}},
      {"threshold", CALL(threshold(x[0], 0, 1)), FORMULA(x[0] <= 0 ? 1 : x[0]), singles(), Takes::kAll},
      {"softsign", CALL(softsign(x[0])), FORMULA(x[0] / (1 + std::abs(x[0]))), singles(), Takes::kAll,
       kFloat32ForIntegers},
      {"tanhshrink", CALL(tanhshrink(x[0])), FORMULA(x[0] - std::tanh(x[0])), {{any({0, 3})}, {any({3, 37})}},
       Takes::kAll, kFloat32ForIntegers},
      {"selu", CALL(selu(x[0])), FORMULA(1.0507009873554805 * exponential_unit(x[0], 1.6732632423543772)), singles()},
      {.name = "softplus", .call = CALL(softplus(x[0], 2, 3)),
       .reference = FORMULA(2 * x[0] > 3 ? x[0] : soft_maximum(2 * x[0]) / 2), .samples = singles(),
       .autocast = Autocast::kRaised},
      {"log_sigmoid", CALL(log_sigmoid(x[0])), FORMULA(-soft_maximum(-x[0])), singles()},
      {"mish", CALL(mish(x[0])), FORMULA(x[0] * std::tanh(soft_maximum(x[0]))), singles()},
      {"hardtanh", CALL(hardtanh(x[0], -0.5, 1.5)), FORMULA(clamped(x[0], -0.5, 1.5)), singles()},
      {"relu6", CALL(relu6(stretched(x[0], 4))), FORMULA(clamped(4 * x[0], 0, 6)), singles()},
      {"hardsigmoid", CALL(hardsigmoid(stretched(x[0], 2))), FORMULA(clamped(x[0] / 3 + 0.5, 0, 1)), singles()},
      {"hardswish", CALL(hardswish(stretched(x[0], 2))), FORMULA(2 * x[0] * clamped(x[0] / 3 + 0.5, 0, 1)),
       singles()},
      {"glu", CALL(glu(x[0])), [](Ref x) { return gated(x[0], -1); }, {{any({2})}, {any({3, 38})}, {any({0, 4})}}},
      {"glu inside", CALL(glu(x[0], 1)), [](Ref x) { return gated(x[0], 1); }, {{any({2, 4, 9})}}},
      {"dropout2d", CALL(dropout2d(x[0])), without_channels, {{any({3, 5, 2, 3})}, {any({0, 2, 2, 2})}}},
  };
}
// clang-format on

}  // namespace wick::test
