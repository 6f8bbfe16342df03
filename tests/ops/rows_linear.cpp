// The rows of the matrix products, and of what a linear layer can fuse.
#include <cmath>
#include <numbers>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

constexpr double kDropout = 0.25;

// A vector is a matrix of one row on the left and of one column on the right, and the result lacks that dimension.
Array general_product(Array a, Array b) {
  const bool row = a.shape.size() == 1;
  const bool column = b.shape.size() == 1;
  if (row) a.shape.insert(0, 1);
  if (column) b.shape.push_back(1);
  Array result = product(a, b);
  if (row) result.shape.erase(result.shape.size() - 2);
  if (column) result.shape.erase(result.shape.size() - 1);
  return result;
}

Array affine(Ref x) {
  const Array projected = general_product(x[0], swapped(x[1], 0, 1));
  return x.size() > 2 ? pointwise({projected, x[2]}, total) : projected;
}

double activate(Activation activation, double x) {
  switch (activation) {
    case Activation::kRelu: return largest({x, 0});
    case Activation::kGelu: return x * (1 + std::erf(x / std::sqrt(2))) / 2;
    case Activation::kGeluTanh:
      return x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * std::pow(x, 3)))) / 2;
    case Activation::kSilu: return x / (1 + std::exp(-x));
    default: return x;
  }
}

// dropout(activation(y)), plus x[residual] if there is one.
Array finished(Array y, Activation activation, double p, Ref x, size_t residual) {
  for (size_t i = 0; i < y.values.size(); ++i) {
    y.values[i] = activate(activation, y.values[i]) * dropout_factor(p, static_cast<int64_t>(i));
  }
  return x.size() > residual ? pointwise({y, x[residual]}, total) : y;
}

Tensor optional(In x, size_t i) { return i < x.size() ? x[i] : Tensor(); }

Row fused_linear(const std::string& name, Activation activation, double p, const std::vector<Sample>& samples) {
  const bool piecewise_linear = activation == Activation::kNone || activation == Activation::kRelu;
  return {.name = "linear with " + name,
          .call = CALL(linear(x[0], x[1], x[2], {activation, p, optional(x, 3)})),
          .reference = [=](Ref x) { return finished(affine(x), activation, p, x, 3); },
          .samples = samples,
          .autocast = samples[0].size() > 3 ? Autocast::kLoweredBeforeResidual : Autocast::kLowered,
          .derivatives = piecewise_linear ? Derivatives::kAll : Derivatives::kFirst};
}

}  // namespace

Rows linear_rows() {
  const Sample layer = {any({2, 7, 11}), any({19, 11}), any({19})};
  const Sample no_rows = {any({0, 3}), any({2, 3}), any({2})};
  const Sample large_layer = {any({131, 67}), any({145, 67}), any({145})};
  const auto plus = [](Sample sample, const Shape& residual) {
    sample.push_back(any(residual));
    return sample;
  };
  const std::vector<Sample> singles = {{any({})}, {any({0, 3})}, {any({3, 37})}, {any(large())}};
  return {
      {.name = "einsum",
       .call = CALL(einsum("bij,bkj->bik", {x[0], x[1]})),
       .reference = [](Ref x) { return product(x[0], swapped(x[1], 1, 2)); },
       .samples = {{any({2, 3, 9}), any({2, 5, 9})}, {any({0, 3, 4}), any({0, 2, 4})}},
       .autocast = Autocast::kLowered},
      {.name = "matmul",
       .call = CALL(matmul(x[0], x[1])),
       .reference = [](Ref x) { return general_product(x[0], x[1]); },
       .samples = {{any({9}), any({9})},
                   {any({3, 9}), any({9})},
                   {any({3}), any({2, 3, 5})},
                   {any({2, 3, 4}), any({4})},
                   {any({7, 11}), any({11, 19})},
                   {any({2, 3, 4}), any({4, 5})},
                   {any({3, 4}), any({2, 4, 5})},
                   {any({2, 1, 3, 4}), any({3, 4, 2})},
                   {any({0, 3}), any({3, 2})},
                   {any({2, 0}), any({0, 3})},
                   {any({0, 2, 3}), any({1, 3, 2})},
                   {any({67, 300}), any({300, 53})},
                   {any({5, 31, 33}), any({5, 33, 35})}},
       .autocast = Autocast::kLowered,
       .spellings = {{"Tensor::matmul", CALL(x[0].matmul(x[1]))}}},
      {.name = "linear",
       .call = CALL(linear(x[0], x[1], optional(x, 2))),
       .reference = affine,
       .samples = {layer, no_rows, {any({5}), any({3, 5})}, {any({2, 0}), any({3, 0}), any({3})}, large_layer},
       .autocast = Autocast::kLowered},
      fused_linear("relu", Activation::kRelu, 0, {layer, no_rows}),
      fused_linear("gelu", Activation::kGelu, 0, {layer, no_rows}),
      fused_linear("tanh gelu and dropout", Activation::kGeluTanh, kDropout, {layer}),
      fused_linear("silu and a residual", Activation::kSilu, 0, {plus(layer, {2, 7, 19})}),
      fused_linear("relu and dropout", Activation::kRelu, kDropout, {layer, large_layer}),
      fused_linear("relu, dropout and a residual", Activation::kRelu, kDropout, {plus(layer, {2, 7, 19})}),
      fused_linear("dropout", Activation::kNone, kDropout, {layer}),
      fused_linear("dropout and a residual", Activation::kNone, kDropout,
                   {plus(layer, {2, 7, 19}), plus(layer, {7, 1}), plus(large_layer, {131, 145})}),
      fused_linear("a residual", Activation::kNone, 0, {plus(layer, {2, 7, 19}), plus(no_rows, {0, 2})}),
      {.name = "apply_epilogue",
       .call = CALL(apply_epilogue(x[0], {Activation::kRelu, kDropout, optional(x, 1)})),
       .reference = [](Ref x) { return finished(x[0], Activation::kRelu, kDropout, x, 1); },
       .samples = {{any({3, 19})}, {any({3, 19}), any({19})}, {any({0, 3}), any({0, 3})}}},
      {"dropout", CALL(dropout(x[0], kDropout)),
       [](Ref x) { return finished(x[0], Activation::kNone, kDropout, x, 1); }, singles},
      {.name = "dropout outside training",
       .call = CALL(dropout(x[0], kDropout, false)),
       .reference = FORMULA(x[0]),
       .samples = {{any({3, 5})}},
       .takes = Takes::kAll,
       .is_view = true},
      {"dropout of everything", CALL(dropout(x[0], 1)), FORMULA(0 * x[0]), singles},
  };
}

}  // namespace wick::test
