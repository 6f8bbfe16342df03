// The rows of the ops that work element by element.
#include <cmath>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

using enum Gives;

std::vector<Sample> pairs() {
  return {{any({}), any({})},
          {any({0, 3}), any({3})},
          {any({3, 19}), any({3, 19})},
          {any({2, 1, 9}), any({3, 1})},
          {any({}), any({2, 5})},
          {any(large()), any(large().back())},
          {extreme({kExtremes, 1}), extreme(kExtremes)}};
}

// A function of real numbers, which takes integers too.
Row real(const std::string& name, const Call& call, const Call& method, const Reference& reference,
         Autocast autocast = Autocast::kUnchanged, Arg (*arg)(const Shape&) = any) {
  return {.name = name,
          .call = call,
          .reference = reference,
          .samples = singles(arg),
          .takes = Takes::kAll,
          .gives = kFloat32ForIntegers,
          .autocast = autocast,
          .spellings = {{"Tensor::" + name, method}}};
}

// A step function, which leaves integers as they are.
Row rounding(const std::string& name, const Call& call, const Call& method, const Reference& reference) {
  return {.name = name,
          .call = call,
          .reference = reference,
          .samples = singles(),
          .takes = Takes::kNumbers,
          .spellings = {{"Tensor::" + name, method}}};
}

Row test_of_one(const std::string& name, const Call& call, const Call& method, const Reference& reference) {
  return {.name = name,
          .call = call,
          .reference = reference,
          .samples = singles(),
          .takes = Takes::kAll,
          .gives = kAlwaysBool,
          .derivatives = Derivatives::kNone,
          .spellings = {{"Tensor::" + name, method}}};
}

Row comparison(const std::string& name, const Call& call, const Spelling& symbol, const Reference& reference) {
  return {.name = name,
          .call = call,
          .reference = reference,
          .samples = pairs(),
          .takes = Takes::kAll,
          .gives = kAlwaysBool,
          .derivatives = Derivatives::kNone,
          .spellings = {symbol}};
}

// A predicate of two tensors, given as a bool tensor. The first sample is bound to pass, and the others hardly can.
Row predicate(const std::string& name, const Call& call, const Reference& holds) {
  return {.name = name,
          .call = call,
          .reference =
              [=](Ref x) {
                const Array each = holds(x);
                return Array{{}, {total(each.values) == static_cast<double>(each.values.size()) ? 1.0 : 0.0}};
              },
          .samples = {{any({0}), any({0})},
                      {any({}), any({})},
                      {any({2}), any({2})},
                      {any({3, 9}), any({3, 9})},
                      {extreme(kExtremes - 1), extreme(kExtremes - 1)},
                      {extreme(kExtremes), extreme(kExtremes)}},
          .takes = Takes::kAll,
          .gives = kAlwaysBool,
          .derivatives = Derivatives::kNone};
}

Tensor flag(bool value, const Tensor& beside) { return full({}, value, beside.device()); }

}  // namespace

// clang-format off
Rows elementwise_rows() {
  const std::vector<Sample> choices = {{mask({}), any({}), any({})}, {mask({0, 3}), any({3}), any({})},
                                       {mask({3, 19}), any({3, 19}), any({3, 19})},
                                       {mask({3, 1}), any({9}), any({2, 1, 1})},
                                       {mask(large()), any(large()), any(large().back())},
                                       {mask({9, kExtremes}), extreme(kExtremes), extreme({9, 1})}};
  const std::vector<Sample> masked = {{any({}), mask({})}, {any({0, 3}), mask({3})}, {any({2, 3, 9}), mask({3, 1})},
                                      {any(large()), mask(large())}, {extreme({3, kExtremes}), mask({3, kExtremes})}};
  return {
      {.name = "isclose", .call = CALL(isclose(x[0], x[1], 0.5, 0.25)),
       .reference = FORMULA(x[0] == x[1] || (std::isfinite(x[0] - x[1]) &&
                                             std::abs(x[0] - x[1]) <= 0.25 + 0.5 * std::abs(x[1]))),
       .samples = {{any({3, 19}), any({19})}, {extreme(kExtremes), extreme({kExtremes, 1})}}, .takes = Takes::kAll,
       .gives = Gives::kAlwaysBool, .derivatives = Derivatives::kNone},
      {.name = "neg", .call = CALL(neg(x[0])), .reference = FORMULA(-x[0]), .samples = singles(),
       .takes = Takes::kNumbers, .spellings = {{"operator-", CALL(-x[0])}, {"Tensor::neg", CALL(x[0].neg())}}},
      {.name = "abs", .call = CALL(abs(x[0])), .reference = FORMULA(std::abs(x[0])), .samples = singles(),
       .takes = Takes::kNumbers, .spellings = {{"Tensor::abs", CALL(x[0].abs())}}},
      {.name = "sign", .call = CALL(sign(x[0])), .reference = FORMULA((x[0] > 0) - (x[0] < 0)), .samples = singles(),
       .takes = Takes::kAll, .spellings = {{"Tensor::sign", CALL(x[0].sign())}}},

      real("exp", CALL(exp(x[0])), CALL(x[0].exp()), FORMULA(std::exp(x[0])), Autocast::kRaised),
      real("log", CALL(log(x[0])), CALL(x[0].log()), FORMULA(std::log(x[0])), Autocast::kRaised, positive),
      real("sqrt", CALL(sqrt(x[0])), CALL(x[0].sqrt()), FORMULA(std::sqrt(x[0])), Autocast::kUnchanged, positive),
      real("sin", CALL(sin(x[0])), CALL(x[0].sin()), FORMULA(std::sin(x[0]))),
      real("cos", CALL(cos(x[0])), CALL(x[0].cos()), FORMULA(std::cos(x[0]))),
      real("tanh", CALL(tanh(x[0])), CALL(x[0].tanh()), FORMULA(std::tanh(x[0]))),
      real("sigmoid", CALL(sigmoid(x[0])), CALL(x[0].sigmoid()), FORMULA((1 + std::tanh(x[0] / 2)) / 2)),
      real("pow", CALL(pow(x[0], -1.5)), CALL(x[0].pow(-1.5)), FORMULA(std::pow(x[0], -1.5)), Autocast::kRaised,
           positive),
      {"pow cube", CALL(pow(x[0], 3)), FORMULA(x[0] * x[0] * x[0]), singles(), Takes::kAll, kInt64ForBool,
       Autocast::kRaised},
      {"pow square", CALL(pow(x[0], 2)), FORMULA(x[0] * x[0]), singles(), Takes::kAll, kInt64ForBool,
       Autocast::kRaised},
      {"pow zero", CALL(pow(x[0], 0)), FORMULA(std::pow(x[0], 0)), singles(), Takes::kAll, kInt64ForBool,
       Autocast::kRaised},
      {.name = "square", .call = CALL(square(x[0])), .reference = FORMULA(x[0] * x[0]), .samples = singles(),
       .takes = Takes::kAll, .gives = kInt64ForBool, .autocast = Autocast::kRaised,
       .spellings = {{"Tensor::square", CALL(x[0].square())}}},
      real("expm1", CALL(expm1(x[0])), CALL(x[0].expm1()), FORMULA(std::expm1(x[0])), Autocast::kRaised),
      real("log1p", CALL(log1p(x[0])), CALL(x[0].log1p()), FORMULA(std::log1p(x[0])), Autocast::kRaised, positive),
      real("rsqrt", CALL(rsqrt(x[0])), CALL(x[0].rsqrt()), FORMULA(1 / std::sqrt(x[0])), Autocast::kRaised, positive),
      real("reciprocal", CALL(reciprocal(x[0])), CALL(x[0].reciprocal()), FORMULA(1 / x[0]), Autocast::kRaised),
      real("erf", CALL(erf(x[0])), CALL(x[0].erf()), FORMULA(std::erf(x[0]))),
      rounding("floor", CALL(floor(x[0])), CALL(x[0].floor()), FORMULA(std::floor(x[0]))),
      rounding("ceil", CALL(ceil(x[0])), CALL(x[0].ceil()), FORMULA(std::ceil(x[0]))),
      rounding("round", CALL(round(x[0])), CALL(x[0].round()), FORMULA(std::nearbyint(x[0]))),
      {.name = "clamp", .call = CALL(clamp(x[0], -1, 2)), .reference = FORMULA(clamped(x[0], -1, 2)),
       .samples = singles(), .takes = Takes::kAll, .gives = kInt64ForBool,
       .spellings = {{"Tensor::clamp", CALL(x[0].clamp(-1, 2))}}},
      {"clamp from above", CALL(clamp(x[0], {}, 0.5)), FORMULA(clamped(x[0], -HUGE_VAL, 0.5)), singles(), Takes::kAll,
       kFloat32ForIntegers},
      test_of_one("isnan", CALL(isnan(x[0])), CALL(x[0].isnan()), FORMULA(std::isnan(x[0]))),
      test_of_one("isinf", CALL(isinf(x[0])), CALL(x[0].isinf()), FORMULA(std::isinf(x[0]))),
      test_of_one("isfinite", CALL(isfinite(x[0])), CALL(x[0].isfinite()), FORMULA(std::isfinite(x[0]))),
      test_of_one("logical_not", CALL(logical_not(x[0])), CALL(x[0].logical_not()), FORMULA(x[0] == 0)),
      {"logical_and", CALL(logical_and(x[0], x[1])), FORMULA(x[0] != 0 && x[1] != 0), pairs(), Takes::kAll, kAlwaysBool,
       Autocast::kUnchanged, Derivatives::kNone},
      {"logical_or", CALL(logical_or(x[0], x[1])), FORMULA(x[0] != 0 || x[1] != 0), pairs(), Takes::kAll, kAlwaysBool,
       Autocast::kUnchanged, Derivatives::kNone},

      {.name = "add", .call = CALL(add(x[0], x[1])), .reference = FORMULA(x[0] + x[1]), .samples = pairs(),
       .takes = Takes::kAll, .spellings = {{"operator+", CALL(x[0] + x[1])}, {"Tensor::add", CALL(x[0].add(x[1]))}}},
      {.name = "sub", .call = CALL(sub(x[0], x[1])), .reference = FORMULA(x[0] - x[1]), .samples = pairs(),
       .takes = Takes::kNumbers, .spellings = {{"operator-", CALL(x[0] - x[1])},
                                               {"Tensor::sub", CALL(x[0].sub(x[1]))}}},
      {.name = "mul", .call = CALL(mul(x[0], x[1])), .reference = FORMULA(x[0] * x[1]), .samples = pairs(),
       .takes = Takes::kAll, .spellings = {{"operator*", CALL(x[0] * x[1])}, {"Tensor::mul", CALL(x[0].mul(x[1]))}}},
      {.name = "div", .call = CALL(div(x[0], x[1])), .reference = FORMULA(x[0] / x[1]), .samples = pairs(),
       .takes = Takes::kAll, .gives = kFloat32ForIntegers,
       .spellings = {{"operator/", CALL(x[0] / x[1])}, {"Tensor::div", CALL(x[0].div(x[1]))}}},
      {"add alpha", CALL(add(x[0], x[1], 3)), FORMULA(x[0] + 3 * x[1]), pairs(), Takes::kAll},
      {"sub alpha", CALL(sub(x[0], x[1], 3)), FORMULA(x[0] - 3 * x[1]), pairs(), Takes::kNumbers},
      {"add integer", CALL(add(x[0], 3)), FORMULA(x[0] + 3), singles(), Takes::kAll, kInt64ForBool},
      {"sub from integer", CALL(sub(3, x[0])), FORMULA(3 - x[0]), singles(), Takes::kNumbers},
      {"mul real", CALL(mul(x[0], 0.3)), FORMULA(x[0] * 0.3), singles(), Takes::kAll, kFloat32ForIntegers},
      {"mul itself", CALL(mul(x[0], x[0])), FORMULA(x[0] * x[0]), singles(), Takes::kAll},
      {"div by number", CALL(div(x[0], 3)), FORMULA(x[0] / 3), singles(), Takes::kAll, kFloat32ForIntegers},
      {"div of number", CALL(div(3, x[0])), FORMULA(3 / x[0]), singles(), Takes::kAll, kFloat32ForIntegers},
      {"maximum", CALL(maximum(x[0], x[1])), FORMULA(largest(x)), pairs(), Takes::kAll},
      {"minimum", CALL(minimum(x[0], x[1])), FORMULA(-largest({-x[0], -x[1]})), pairs(), Takes::kAll},
      {"maximum tied", CALL(maximum(x[0], x[0])), FORMULA(x[0]), singles(), Takes::kAll},
      {"minimum number", CALL(minimum(x[0], 1)), FORMULA(-largest({-x[0], -1})), singles(), Takes::kAll, kInt64ForBool},

      comparison("eq", CALL(eq(x[0], x[1])), {"operator==", CALL(x[0] == x[1])}, FORMULA(x[0] == x[1])),
      comparison("ne", CALL(ne(x[0], x[1])), {"operator!=", CALL(x[0] != x[1])}, FORMULA(x[0] != x[1])),
      comparison("lt", CALL(lt(x[0], x[1])), {"operator<", CALL(x[0] < x[1])}, FORMULA(x[0] < x[1])),
      comparison("le", CALL(le(x[0], x[1])), {"operator<=", CALL(x[0] <= x[1])}, FORMULA(x[0] <= x[1])),
      comparison("gt", CALL(gt(x[0], x[1])), {"operator>", CALL(x[0] > x[1])}, FORMULA(x[0] > x[1])),
      comparison("ge", CALL(ge(x[0], x[1])), {"operator>=", CALL(x[0] >= x[1])}, FORMULA(x[0] >= x[1])),
      predicate("equal", CALL(flag(equal(x[0], x[1]), x[0])), FORMULA(x[0] == x[1])),
      predicate("allclose", CALL(flag(allclose(x[0], x[1], 0.75, 0.5), x[0])),
                FORMULA(x[0] == x[1] || std::abs(x[0] - x[1]) <= 0.5 + 0.75 * std::abs(x[1]))),

      {"where", CALL(where(x[0], x[1], x[2])), FORMULA(x[0] != 0 ? x[1] : x[2]), choices, Takes::kAll},
      {"where number", CALL(where(x[1], 2, x[0])), FORMULA(x[1] != 0 ? 2 : x[0]), masked, Takes::kAll, kInt64ForBool},
      {.name = "masked_fill", .call = CALL(masked_fill(x[0], x[1], 3)), .reference = FORMULA(x[1] != 0 ? 3 : x[0]),
       .samples = masked, .takes = Takes::kAll,
       .spellings = {{"Tensor::masked_fill", CALL(x[0].masked_fill(x[1], 3))}}},
  };
}
// clang-format on

}  // namespace wick::test
