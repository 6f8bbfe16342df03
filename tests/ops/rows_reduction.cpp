// The rows of the ops that reduce dimensions, sum along them or sort them.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/ops/table.h"

namespace wick::test {
namespace {

double average(const Values& values) { return total(values) / static_cast<double>(values.size()); }

double first_largest(const Values& values) {
  const double best = largest(values);
  const auto found = std::find_if(values.begin(), values.end(), [&](double v) { return v == best || std::isnan(v); });
  return static_cast<double>(found - values.begin());
}

Values negated(Values values) {
  for (double& value : values) value = -value;
  return values;
}

double smallest(const Values& values) { return -largest(negated(values)); }
double first_smallest(const Values& values) { return first_largest(negated(values)); }
double product_of(const Values& values) {
  return std::accumulate(values.begin(), values.end(), 1.0, std::multiplies());
}
double zeros_in(const Values& values) { return static_cast<double>(std::count(values.begin(), values.end(), 0)); }

double sum_of(const Values& values, const std::function<double(double)>& term) {
  return std::accumulate(values.begin(), values.end(), 0.0, [&](double sum, double x) { return sum + term(x); });
}

double variance(const Values& values, bool unbiased) {
  const double centre = average(values);
  const double squares = sum_of(values, [&](double x) { return (x - centre) * (x - centre); });
  return squares / (static_cast<double>(values.size()) - (unbiased ? 1 : 0));
}

double p_norm(const Values& values, double p) {
  return std::pow(sum_of(values, [&](double x) { return std::pow(std::abs(x), p); }), 1 / p);
}

// Which dimensions to reduce, and on what.
struct Axes {
  Shape dims;
  bool keepdim;
  std::vector<Sample> samples;

  // The row of a function and its method. The caller adds what else is special about it.
  Row& add(Rows& rows, const std::string& name, const Call& call, const Call& method,
           const std::function<double(const Values&)>& formula, Takes takes = Takes::kFloats,
           Gives gives = Gives::kSame, Autocast autocast = Autocast::kUnchanged) const {
    const bool is_real = gives != Gives::kAlwaysBool && gives != Gives::kAlwaysInt64;
    return rows.emplace_back(Row{
        .name = name + " over " + to_string(dims) + (keepdim ? " kept" : ""),
        .call = call,
        .reference = [dims = dims, keepdim = keepdim, formula](Ref x) { return reduce(x[0], dims, keepdim, formula); },
        .samples = samples,
        .takes = takes,
        .gives = gives,
        .autocast = autocast,
        .derivatives = is_real ? Derivatives::kAll : Derivatives::kNone,
        .spellings = {{"Tensor::" + name, method}}});
  }
};

#define BOTH(name, ...) #name, CALL(wick::name(x[0], __VA_ARGS__)), CALL(x[0].name(__VA_ARGS__))
#define PART(i, name, ...) CALL(std::get<i>(wick::name(x[0], __VA_ARGS__))), CALL(std::get<i>(x[0].name(__VA_ARGS__)))

using enum Takes;
using enum Gives;

// The reductions that have kernels.
void add_basic_rows(Rows& rows, const Axes& axes) {
  const Shape dims = axes.dims;
  const bool keepdim = axes.keepdim;
  // Only a sum has a value over no elements.
  axes.add(rows, BOTH(sum, dims, keepdim), total, kAll, kInt64ForIntegers, Autocast::kRaised)
      .samples.push_back({any({0, 2, 0})});
  axes.add(rows, BOTH(mean, dims, keepdim), average);
  axes.add(rows, BOTH(amax, dims, keepdim), largest, kAll);
  if (dims.empty() && !keepdim) rows.back().spellings.push_back({"Tensor::max", CALL(x[0].max())});
  if (dims.size() > 1) return;
  const std::optional<int64_t> dim = dims.empty() ? std::nullopt : std::optional(dims[0]);
  axes.add(rows, BOTH(argmax, dim, keepdim), first_largest, kAll, kAlwaysInt64);
}

void add_composed_rows(Rows& rows, const Axes& axes) {
  const Shape dims = axes.dims;
  const bool keepdim = axes.keepdim;
  const auto raised = [&](const std::string& name, const Call& call, const Call& method, double (*f)(const Values&)) {
    axes.add(rows, name, call, method, f, kFloats, kSame, Autocast::kRaised);
  };
  axes.add(rows, BOTH(amin, dims, keepdim), smallest, kAll);
  if (dims.empty()) rows.back().spellings.push_back({"Tensor::min", CALL(x[0].min())});
  axes.add(
      rows, BOTH(all, dims, keepdim), [](const Values& v) { return zeros_in(v) == 0; }, kAll, kAlwaysBool);
  axes.add(
      rows, BOTH(any, dims, keepdim), [](const Values& v) { return zeros_in(v) < static_cast<double>(v.size()); }, kAll,
      kAlwaysBool);
  axes.add(rows, BOTH(var, dims, true, keepdim), [](const Values& v) { return variance(v, true); });
  axes.add(rows, BOTH(std, dims, false, keepdim), [](const Values& v) { return std::sqrt(variance(v, false)); });
  raised(BOTH(norm, 2, dims, keepdim), [](const Values& v) { return p_norm(v, 2); });
  raised("norm 1.5", CALL(norm(x[0], 1.5, dims, keepdim)), CALL(x[0].norm(1.5, dims, keepdim)),
         [](const Values& v) { return p_norm(v, 1.5); });
  const auto log_sum_exp = [](const Values& v) { return std::log(sum_of(v, [](double x) { return std::exp(x); })); };
  axes.add(rows, BOTH(logsumexp, dims, keepdim), log_sum_exp, kAll, kFloat32ForIntegers, Autocast::kRaised);
  if (dims.size() > 1) return;

  const std::optional<int64_t> dim = dims.empty() ? std::nullopt : std::optional(dims[0]);
  axes.add(rows, BOTH(argmin, dim, keepdim), first_smallest, kAll, kAlwaysInt64);
  axes.add(rows, BOTH(prod, dim, keepdim), product_of, kAll, kInt64ForIntegers, Autocast::kRaised).samples = {
      {any({2, 3, 2})}, {any({1, 1, 5})}, {any({0, 2, 0})}};
  if (!dim) return;
  axes.add(rows, "max values", PART(0, max, *dim, keepdim), largest, kAll);
  axes.add(rows, "max indices", PART(1, max, *dim, keepdim), first_largest, kAll, kAlwaysInt64);
  axes.add(rows, "min values", PART(0, min, *dim, keepdim), smallest, kAll);
  axes.add(rows, "min indices", PART(1, min, *dim, keepdim), first_smallest, kAll, kAlwaysInt64);
}

Values running_totals(Values values) {
  std::partial_sum(values.begin(), values.end(), values.begin());
  return values;
}

// The positions in sorted order. NaN is the largest, and equal values keep their order.
Values ranking(const Values& values, bool descending) {
  Values order(values.size());
  std::iota(order.begin(), order.end(), 0);
  const auto key = [&](double i) {
    const double value = values[static_cast<size_t>(i)];
    return std::isnan(value) ? std::pair(1, 0.0) : std::pair(0, value);
  };
  std::stable_sort(order.begin(), order.end(),
                   [&](double a, double b) { return descending ? key(b) < key(a) : key(a) < key(b); });
  return order;
}

Values sorted(const Values& values, bool descending) {
  Values result = ranking(values, descending);
  for (double& entry : result) entry = values[static_cast<size_t>(entry)];
  return result;
}

// The ops that map each run along a dimension to another.
void add_run_rows(Rows& rows, int64_t dim, bool descending, const std::vector<Sample>& samples) {
  const auto add = [&](const std::string& name, const Call& call, const Call& method, Gives gives,
                       const std::function<Values(const Values&)>& formula, int64_t length = -1) {
    const auto reference = [=](Ref x) {
      return along(x[0], dim, length < 0 ? x[0].shape[wrapped(dim, x[0].shape)] : length, formula);
    };
    rows.push_back({.name = name + " along " + std::to_string(dim),
                    .call = call,
                    .reference = reference,
                    .samples = samples,
                    .takes = kAll,
                    .gives = gives,
                    .autocast = gives == kInt64ForIntegers ? Autocast::kRaised : Autocast::kUnchanged,
                    .derivatives = gives == kAlwaysInt64 ? Derivatives::kNone : Derivatives::kAll,
                    .spellings = {{"Tensor::" + name, method}}});
  };
  const auto values = [=](const Values& v) { return sorted(v, descending); };
  const auto positions = [=](const Values& v) { return ranking(v, descending); };
  add(BOTH(cumsum, dim), kInt64ForIntegers, running_totals);
  add(BOTH(argsort, dim, descending), kAlwaysInt64, positions);
  add("sort values", PART(0, sort, dim, descending), kSame, values);
  add("sort indices", PART(1, sort, dim, descending), kAlwaysInt64, positions);
  add("topk values", PART(0, topk, 2, dim, descending), kSame, values, 2);
  add("topk indices", PART(1, topk, 2, dim, descending), kAlwaysInt64, positions, 2);
}

}  // namespace

Rows reduction_rows() {
  const Sample small = {any({2, 3, 2})};
  const Sample tails = {any({3, 11, 19})};
  const Sample no_rows = {any({2, 0, 3})};
  const Sample with_nan = {extreme({3, 2, 3})};
  Rows rows;
  add_basic_rows(rows, {{}, false, {{any({})}, small, tails, {any(large())}, with_nan}});
  add_basic_rows(rows, {{}, true, {small}});
  add_basic_rows(rows, {0, false, {{any({1})}, small, tails, no_rows, {any(large())}, with_nan}});
  add_basic_rows(rows, {-1, true, {small, tails, no_rows, {any(large())}, with_nan}});
  add_basic_rows(rows, {1, false, {small, tails, {any({3, 6000, 2})}}});
  add_basic_rows(rows, {{2, 0}, false, {small, tails, no_rows, with_nan}});
  add_basic_rows(rows, {{0, 1}, true, {small, tails}});
  add_composed_rows(rows, {{}, false, {small}});
  add_composed_rows(rows, {1, false, {small, {any({2, 11, 9})}}});
  add_composed_rows(rows, {-1, true, {small, no_rows}});
  add_composed_rows(rows, {{2, 0}, true, {small, no_rows}});
  add_run_rows(rows, -1, true, {small, {any({3, 37})}, no_rows, {any(large())}, {extreme({2, kExtremes})}});
  add_run_rows(rows, 0, false, {small, {any({5, 19})}, no_rows, {extreme({kExtremes, 2})}});
  return rows;
}

}  // namespace wick::test
