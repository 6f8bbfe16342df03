// Works out what a case's results should be, and compares a variant's with them.
#include "bench/trial.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace wick::bench {
namespace {

// Where the reference gives only samples, the elements between them come from the library's best plain variant. A
// mistake that it shares with all others can then hide, but no other can.
std::vector<std::vector<double>> expected_results(const Case& which, const Call& call, const Arrays& arrays) {
  for (size_t i = 0; i < which.variants.size(); ++i) {
    const Variant& variant = which.variants[i];
    const bool fills_in = call.expected && variant.algorithm == nullptr && variant.runs_on(kCPU) && call.can_run(i);
    if (!fills_in && !variant.is_reference()) continue;
    call.run(i);
    break;
  }
  std::vector<std::vector<double>> all;
  for (const Tensor& result : arrays.results()) {
    const kernels::Input values = input(result);
    const int64_t size = result.numel();
    std::vector<double>& expected = all.emplace_back(size);
    for (int64_t i = 0; i < size; ++i) expected[i] = values[i];
    for (int64_t i = 0; call.expected && i < size; i += size / which.samples | 1) expected[i] = call.expected(i);
  }
  return all;
}

double tolerance(DType dtype) {
  return dtype == kBFloat16 ? 2e-2 : dtype == kFloat16 ? 2e-3 : is_floating_point(dtype) ? 1e-5 : 0;
}

}  // namespace

Trial::Trial(const Case& which, Device device) : arrays_(device), magnitude_(which.magnitude) {
  if (device.is_cuda()) {
    Arrays on_host;
    expected_ = expected_results(which, which.prepare(on_host), on_host);
  }
  call_ = which.prepare(arrays_);
  for (const Tensor& result : arrays_.results()) initial_.push_back(result.clone());
  if (!device.is_cuda()) expected_ = expected_results(which, call_, arrays_);
}

void Trial::restore() const {
  for (size_t i = 0; i < initial_.size(); ++i) arrays_.results()[i].copy_(initial_[i]);
  if (call_.reset) call_.reset();
}

// Errors count against the largest finite value, since a small one may be what is left of large terms. A NaN fails.
Verdict Trial::check(size_t variant) const {
  restore();
  call_.run(variant);
  Verdict verdict;
  for (size_t result = 0; result < expected_.size(); ++result) {
    const Tensor on_host = arrays_.results()[result].cpu();
    const kernels::Input actual = input(on_host);
    const std::vector<double>& expected = expected_[result];
    double largest = magnitude_;
    for (const double value : expected) largest = std::max(largest, std::isinf(value) ? 0 : std::abs(value));
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      const double value = actual[i];
      const double error = value == expected[i] ? 0 : std::abs(value - expected[i]) / largest;
      if (error <= tolerance(actual.dtype)) {
        verdict.error = std::max(verdict.error, error);
        continue;
      }
      return {error, concat("element ", i, " of result ", result, " is ", value, ", not ", expected[i])};
    }
  }
  return verdict;
}

double Trial::seconds(size_t variant, int64_t calls) const {
  const auto start = std::chrono::steady_clock::now();
  for (int64_t i = 0; i < calls; ++i) call_.run(variant);
  if (arrays_.device().is_cuda()) cuda::synchronize(arrays_.device());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace wick::bench
