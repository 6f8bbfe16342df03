// Compares directional derivatives: autograd's, and (f(x + h v) - f(x - h v)) / 2h.
#include "tests/ops/finite_differences.h"

#include <numeric>

#include "tests/ops/trial.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

// The differences are good to about 1e-16 / h + h^2, times the size of the function and of its third derivative.
constexpr double kStep = 1e-6;
constexpr double kTolerance = 1e-6;

Tensor random_like(const Tensor& like, uint64_t seed) {
  return draw({any(like.sizes())}, kFloat64, Layout::kContiguous, seed)[0].to(like.device());
}

double dot(const Values& a, const Values& b) { return std::inner_product(a.begin(), a.end(), b.begin(), 0.0); }

// Each element in turn, if they are few. Otherwise random directions, in which any one wrong element still shows.
std::vector<Values> directions(const Tensor& input) {
  std::vector<Values> all;
  if (input.numel() > 16) {
    for (const uint64_t seed : {10, 11, 12}) all.push_back(to_array(random_like(input, seed)).values);
    return all;
  }
  for (int64_t i = 0; i < input.numel(); ++i) all.emplace_back(input.numel(), 0.0)[i] = 1;
  return all;
}

double slope(const Call& call, Tensors inputs, size_t which, const Values& direction, const Values& upstream) {
  const Array centre = to_array(inputs[which]);
  const auto value_at = [&](double step) {
    Array moved = centre;
    for (size_t i = 0; i < direction.size(); ++i) moved.values[i] += step * direction[i];
    inputs[which] = to_tensor(moved).to(inputs[which].device());
    return dot(to_array(run(call, leaves(inputs))).values, upstream);
  };
  return (value_at(kStep) - value_at(-kStep)) / (2 * kStep);
}

}  // namespace

std::string gradient_mismatch(const Call& call, In inputs) {
  const Tensors tracked = leaves(inputs);
  const Tensor output = run(call, tracked);
  const Tensor upstream = random_like(output, 1);
  const Values weights = to_array(upstream).values;
  const Tensors computed = gradients(output, upstream, tracked);

  auto gradient = computed.begin();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!inputs[i].is_floating_point()) continue;
    const std::string argument = "argument " + std::to_string(i);
    const Array values = to_array(*gradient++);
    if (values.shape != inputs[i].sizes()) return argument + " has a gradient of shape " + to_string(values.shape);
    Values actual;
    Values expected;
    for (const Values& direction : directions(inputs[i])) {
      actual.push_back(dot(values.values, direction));
      expected.push_back(slope(call, inputs, i, direction, weights));
    }
    if (!allclose(tensor(expected), tensor(expected))) return argument + " has differences that are NaN";
    const std::string problem = mismatch(tensor(actual), tensor(expected), kTolerance, kTolerance);
    if (!problem.empty()) return argument + ", slopes by direction: " += problem;
  }
  return "";
}

std::string second_derivative_mismatch(const Call& call, In inputs) {
  const Call all_gradients = [&](In x) {
    const Tensors arguments(x.begin(), x.end() - 1);
    Tensors flat;
    for (const Tensor& gradient : gradients(call(arguments), x.back(), arguments, true)) {
      flat.push_back(gradient.reshape(gradient.numel()));
    }
    return cat(flat);
  };
  Tensors with_upstream = inputs;
  with_upstream.push_back(random_like(run(call, inputs), 2));
  return gradient_mismatch(all_gradients, with_upstream);
}

}  // namespace wick::test
