// Times the loops of ceilings_simd.cpp on every thread at once, or a GPU's copy.
#include "bench/ceilings.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <memory>

#include "bench/ceilings_simd.h"
#include "kernels/kernel.h"
#include "runtime/cpu_context.h"
#include "runtime/gpu.h"
#include "wick/factories.h"

namespace wick::bench {
namespace {

double seconds(const std::function<void()>& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

const kernels::CeilingLoops* best_loops() {
#define WICK_TRY(set, backend, name) \
  if (is_supported(kernels::Backend::backend)) return &kernels::set::name;
  WICK_EACH_SET(WICK_TRY, ceiling_loops)
#undef WICK_TRY
  return nullptr;
}

}  // namespace

Ceiling copy_ceiling(double bytes, Device device) {
  const Tensor halves = empty({2, std::llround(bytes / 2)}, TensorOptions(device).dtype(kUInt8));
  return [=, from = halves[0], to = halves[1]] {
    constexpr int kCopies = 32;
    return kCopies * bytes / seconds([&] {
             for (int i = 0; i < kCopies; ++i) to.copy_(from);
             cuda::synchronize(device);
           });
  };
}

Ceiling fma_ceiling() {
  const kernels::CeilingLoops* loops = best_loops();
  if (loops == nullptr) return {};
  constexpr int64_t kRounds = 8192;
  return [loops, operations = loops->run_fmas(kRounds)] {
    // Many short tasks, so that a slow core does not hold a fast one up.
    const CpuContext context;
    const int tasks = 64 * context.workers();
    const auto task = [loops](int64_t /*task*/, int /*worker*/) { loops->run_fmas(kRounds); };
    return tasks * operations / seconds([&] { context.parallel_for(tasks, task); });
  };
}

Ceiling read_ceiling(double bytes) {
  const kernels::CeilingLoops* loops = best_loops();
  if (loops == nullptr) return {};
  static const CpuContext owner;  // of the array, which outlives this call
  const CpuContext context;
  const int64_t share = kernels::round_up(std::llround(bytes / sizeof(float) / context.workers()) + 1, 1024);
  const auto values = std::make_shared<kernels::Scratch<float>>(owner, context.workers() * share);
  std::fill_n(values->data(), context.workers() * share, 1.0F);
  return [=] {
    const int64_t passes = kernels::ceil_div(1 << 23, share);
    const auto task = [&](int64_t part, int /*worker*/) {
      for (int64_t pass = 0; pass < passes; ++pass) loops->read_floats(values->data() + part * share, share);
    };
    return static_cast<double>(passes * context.workers() * share * sizeof(float)) /
           seconds([&] { context.parallel_for(context.workers(), task); });
  };
}

}  // namespace wick::bench
