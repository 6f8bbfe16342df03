// The rows of the ops that reduce dimensions.
#include <algorithm>
#include <cmath>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

double average(const Values& values) { return total(values) / static_cast<double>(values.size()); }

double first_largest(const Values& values) {
  const double best = largest(values);
  const auto found = std::find_if(values.begin(), values.end(), [&](double v) { return v == best || std::isnan(v); });
  return static_cast<double>(found - values.begin());
}

void add_rows(Rows& rows, const Shape& dims, bool keepdim, const std::vector<Sample>& samples) {
  const std::string which = " over " + to_string(dims) + (keepdim ? " kept" : "");
  const auto of = [=](double (*formula)(const Values&)) {
    return [=](Ref x) { return reduce(x[0], dims, keepdim, formula); };
  };
  // Only a sum has a value over no elements.
  std::vector<Sample> with_empty = samples;
  with_empty.push_back({any({0, 2, 0})});

  rows.push_back({.name = "sum" + which,
                  .call = CALL(sum(x[0], dims, keepdim)),
                  .reference = of(total),
                  .samples = with_empty,
                  .takes = Takes::kAll,
                  .gives = Gives::kInt64ForIntegers,
                  .autocast = Autocast::kRaised,
                  .spellings = {{"Tensor::sum", CALL(x[0].sum(dims, keepdim))}}});
  rows.push_back({.name = "mean" + which,
                  .call = CALL(mean(x[0], dims, keepdim)),
                  .reference = of(average),
                  .samples = samples,
                  .spellings = {{"Tensor::mean", CALL(x[0].mean(dims, keepdim))}}});
  rows.push_back({.name = "amax" + which,
                  .call = CALL(amax(x[0], dims, keepdim)),
                  .reference = of(largest),
                  .samples = samples,
                  .takes = Takes::kAll,
                  .spellings = {{"Tensor::amax", CALL(x[0].amax(dims, keepdim))}}});
  if (dims.empty() && !keepdim) rows.back().spellings.push_back({"Tensor::max", CALL(x[0].max())});
  if (dims.size() > 1) return;

  const std::optional<int64_t> dim = dims.empty() ? std::nullopt : std::optional(dims[0]);
  rows.push_back({.name = "argmax" + which,
                  .call = CALL(argmax(x[0], dim, keepdim)),
                  .reference = of(first_largest),
                  .samples = samples,
                  .takes = Takes::kAll,
                  .gives = Gives::kAlwaysInt64,
                  .derivatives = Derivatives::kNone,
                  .spellings = {{"Tensor::argmax", CALL(x[0].argmax(dim, keepdim))}}});
}

}  // namespace

Rows reduction_rows() {
  const Sample small = {any({2, 3, 2})};
  const Sample tails = {any({3, 11, 19})};
  const Sample no_rows = {any({2, 0, 3})};
  const Sample with_nan = {extreme({3, 2, 3})};
  Rows rows;
  add_rows(rows, {}, false, {{any({})}, small, tails, {any(large())}, with_nan});
  add_rows(rows, {}, true, {small});
  add_rows(rows, 0, false, {{any({1})}, small, tails, no_rows, {any(large())}, with_nan});
  add_rows(rows, -1, true, {small, tails, no_rows, {any(large())}, with_nan});
  add_rows(rows, 1, false, {small, tails, {any({3, 6000, 2})}});
  add_rows(rows, {2, 0}, false, {small, tails, no_rows, with_nan});
  add_rows(rows, {0, 1}, true, {small, tails});
  return rows;
}

}  // namespace wick::test
