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

// All kernels compute in float32 or better, whatever they store.
constexpr double kFloat32Error = 1e-5;
// Near the end of float32's range results lose their digits, and then are flushed to zero.
constexpr double kTinyNumber = 1e-30;

// A variant and the reference may round to neighbouring values, which in 16 bits are this far apart.
double rounding(double value, DType dtype) {
  if (dtype == kFloat16) return std::max(std::abs(value) * 0x1p-10, 0x1p-24);
  return dtype == kBFloat16 ? std::abs(value) * 0x1p-7 : 0;
}

}  // namespace

Trial::Trial(const Case& which, Device device, Inputs inputs) : arrays_(device, inputs) {
  if (device.is_cuda()) {
    Arrays on_host(kCPU, inputs);
    expected_ = expected_results(which, which.prepare(on_host), on_host);
  }
  call_ = which.prepare(arrays_);
  bound_ = arrays_.bound;
  bound_.least = std::max(bound_.least, which.magnitude);
  for (const Tensor& result : arrays_.results()) initial_.push_back(result.clone());
  if (!device.is_cuda()) expected_ = expected_results(which, call_, arrays_);
}

void Trial::restore() const {
  for (size_t i = 0; i < initial_.size(); ++i) arrays_.results()[i].copy_(initial_[i]);
  if (call_.reset) call_.reset();
}

// An infinity, a NaN or an integer must be what the reference gives.
Verdict Trial::check(size_t variant) const {
  restore();
  call_.run(variant);
  Verdict verdict;
  for (size_t result = 0; result < expected_.size(); ++result) {
    const Tensor on_host = arrays_.results()[result].cpu();
    const kernels::Input actual = input(on_host);
    const std::vector<double>& expected = expected_[result];
    double least = std::max(bound_.least, kTinyNumber);
    for (const double value : expected) {
      if (!bound_.by_element && std::isfinite(value)) least = std::max(least, std::abs(value));
    }
    for (int64_t i = 0; i < std::ssize(expected); ++i) {
      const double value = actual[i];
      if (value == expected[i] || (std::isnan(value) && std::isnan(expected[i]))) continue;
      const double size = std::max(least, std::abs(expected[i]));
      const double error = std::abs(value - expected[i]) / size;
      const double allowed = kFloat32Error * bound_.condition + rounding(expected[i], actual.dtype) / size;
      if (!(error <= allowed) || !is_floating_point(actual.dtype)) {
        return {error, concat("element ", i, " of result ", result, " is ", value, ", not ", expected[i])};
      }
      verdict.error = std::max(verdict.error, error);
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
