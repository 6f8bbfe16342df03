// Checks a variant against the reference, times it, and sets its rate against the ceiling.
#include "bench/harness.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <map>
#include <memory>
#include <set>

#include "bench/ceilings.h"
#include "wick/factories.h"

namespace wick::bench {
namespace {

constexpr double kTurnSeconds = 1e-3;

bool mismatched = false;
Device device;

bool is_supported_here(kernels::Backend backend) {
  return device.is_cuda() ? cuda::GpuContext(device).supports(backend) : is_supported(backend);
}

double seconds_of(const Call& call, size_t variant, int64_t repeats) {
  return seconds([&] {
    for (int64_t i = 0; i < repeats; ++i) call.run(variant);
    if (device.is_cuda()) cuda::synchronize(device);
  });
}

// The latest figures of each case's fastest variant.
struct Figures {
  double rate = 0;
  double share = 0;
};
std::map<const Case*, Figures> figures;

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return values[values.size() / 2];
}

// Every `step`th element of one result, as the reference gives it.
struct Expected {
  int64_t step;
  std::vector<double> values;
};

std::vector<Expected> run_reference(const Case& which) {
  Arrays arrays;
  const Call call = which.prepare(arrays);
  if (!call.expected) call.run(which.backends.size() - 1);
  std::vector<Expected> all;
  for (const Tensor& result : arrays.results()) {
    const kernels::Input values = input(result);
    const int64_t size = result.numel();
    Expected& expected = all.emplace_back(Expected{call.expected ? size / which.samples | 1 : 1});
    for (int64_t i = 0; i < size; i += expected.step) {
      expected.values.push_back(call.expected ? call.expected(i) : values[i]);
    }
  }
  return all;
}

// Errors count against the largest finite value, since a small one may be what is left of large terms. A NaN fails.
bool agrees(kernels::Input actual, const Expected& expected) {
  double largest = 0;
  for (const double value : expected.values) largest = std::max(largest, std::isinf(value) ? 0 : std::abs(value));
  const DType dtype = actual.dtype;
  const double relative = dtype == kBFloat16 ? 2e-2 : dtype == kFloat16 ? 2e-3 : is_floating_point(dtype) ? 1e-5 : 0;
  for (int64_t i = 0; i < std::ssize(expected.values); ++i) {
    const double value = actual[i * expected.step];
    if (value != expected.values[i] && !(std::abs(value - expected.values[i]) <= relative * largest)) return false;
  }
  return true;
}

// A variant that is ready to time, unless `problem` says why not.
struct Trial {
  const Case* which;
  size_t variant;
  Arrays arrays{device};
  Call call;
  const char* problem = nullptr;
};

// Google Benchmark enters a benchmark several times, and a case's variants follow one another: keep the last of each.
const Trial& checked_trial(const Case& which, size_t variant) {
  static std::unique_ptr<Trial> trial;
  static std::vector<Expected> expected;
  if (trial && trial->which == &which && trial->variant == variant) return *trial;
  if (!trial || trial->which != &which) expected = run_reference(which);

  trial = std::make_unique<Trial>();
  trial->which = &which;
  trial->variant = variant;
  trial->call = which.prepare(trial->arrays);
  if (!trial->call.can_run(variant)) {
    trial->problem = "skipped: the variant does not take these arguments";
    return *trial;
  }
  trial->call.run(variant);
  for (size_t i = 0; i < expected.size(); ++i) {
    if (agrees(input(trial->arrays.results()[i].cpu()), expected[i])) continue;
    trial->problem = "the result differs from the reference's";
    mismatched = true;
  }
  return *trial;
}

size_t fastest_variant(const Case& which) {
  return std::find_if(which.backends.begin(), which.backends.end(), is_supported_here) - which.backends.begin();
}

void measure(benchmark::State& state, const Case& which, size_t variant) {
  const kernels::FlushDenormals flush;
  const Trial& trial = checked_trial(which, variant);
  if (trial.problem != nullptr) return state.SkipWithError(trial.problem);

  const bool computes = which.work.operations > 0;
  const double bytes = which.work.bytes > 0 ? which.work.bytes : trial.arrays.bytes();
  const double amount = computes ? which.work.operations : bytes;
  const Ceiling ceiling = device.is_cuda() ? (computes ? Ceiling() : copy_ceiling(bytes, device))
                                           : (computes ? fma_ceiling() : read_ceiling(bytes));

  // The speed of a shared machine changes from moment to moment, so the kernel and the ceiling take turns.
  const int64_t batch = 1 + std::llround(kTurnSeconds / seconds_of(trial.call, variant, 1));
  std::vector<double> rates;
  std::vector<double> shares;
  while (state.KeepRunningBatch(batch)) {
    const double time = seconds_of(trial.call, variant, batch);
    state.SetIterationTime(time);
    rates.push_back(amount * static_cast<double>(batch) / time);
    if (ceiling) shares.push_back(100 * rates.back() / ceiling());
  }
  state.counters[computes ? "GFLOP/s" : "GB/s"] = median(rates) / 1e9;
  if (ceiling) state.counters["ceiling%"] = median(shares);
  if (variant == fastest_variant(which)) figures[&which] = {median(rates), ceiling ? median(shares) : 0};
}

// Times nothing itself. It divides all the cases' operations by all their time, and by the ceiling beside each.
void report_total(benchmark::State& state, const std::string& name) {
  double operations = 0;
  double time = 0;
  double time_in_ceilings = 0;
  for (const Case& which : cases()) {
    if (which.total != name) continue;
    if (!figures.contains(&which)) return state.SkipWithError("skipped: not all of its cases have run");
    const double amount = which.repeats * which.work.operations;
    operations += amount;
    time += amount / figures[&which].rate;
    if (figures[&which].share > 0) time_in_ceilings += amount / figures[&which].share;
  }
  while (state.KeepRunning()) state.SetIterationTime(time);
  state.counters["GFLOP/s"] = operations / time / 1e9;
  if (time_in_ceilings > 0) state.counters["ceiling%"] = operations / time_in_ceilings;
}

}  // namespace

kernels::Output Arrays::random(int64_t size, DType dtype, double low, double high) {
  const Tensor host = empty(size, dtype);
  const kernels::Output values = output(host);
  for (int64_t i = 0; i < size; ++i) values.set(i, low + (high - low) * static_cast<double>(engine_()) * 0x1p-31);
  bytes_ += static_cast<double>(size * element_size(dtype));
  return output(memory_.emplace_back(host.to(device_)));
}

const int64_t* Arrays::copy_of(const int64_t* values, int64_t count) {
  return memory_.emplace_back(tensor(std::vector(values, values + count), device_)).data_ptr<int64_t>();
}

kernels::Output Arrays::result(int64_t size, DType dtype, double low, double high) {
  const kernels::Output values = random(size, dtype, low, high);
  results_.push_back(memory_.back());
  return values;
}

std::vector<Case>& cases() {
  static std::vector<Case> all;
  return all;
}

void register_cases(Device chosen, bool time_references) {
  device = chosen;
  std::set<std::string> totals;
  for (const Case& which : cases()) {
    if (!which.total.empty()) totals.insert(which.total);
    const size_t fastest = fastest_variant(which);
    for (size_t i = fastest; i < (which.rivals || device.is_cuda() ? which.backends.size() : fastest + 1); ++i) {
      const bool is_rivalled_reference = i > fastest && which.backends[i] == kernels::Backend::kReference;
      if (!is_supported_here(which.backends[i]) || (is_rivalled_reference && !time_references)) continue;
      const std::string name = concat(which.name, "/", to_string(which.backends[i]));
      benchmark::RegisterBenchmark(name.c_str(), [&which, i](benchmark::State& state) { measure(state, which, i); })
          ->UseManualTime()
          ->Unit(benchmark::kMicrosecond);
    }
  }
  for (const std::string& name : totals) {
    benchmark::RegisterBenchmark(name.c_str(), [name](benchmark::State& state) { report_total(state, name); })
        ->UseManualTime()
        ->Iterations(1)
        ->Unit(benchmark::kMicrosecond);
  }
}

bool any_mismatch() { return mismatched; }

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace wick::bench
