// Times the loops of ceilings_simd.cpp on every thread at once, or a GPU's copy.
#include "bench/ceilings.h"

#include <algorithm>
#include <cmath>
#include <memory>

#include "bench/ceilings_simd.h"
#include "bench/harness.h"
#include "wick/factories.h"

namespace wick::bench {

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

#if WICK_HAS_AVX2
Ceiling fma_ceiling() {
  if (!is_supported(kernels::Backend::kAvx2)) return {};
  constexpr int64_t kRounds = 8192;
  return [operations = kernels::avx2::run_fmas(kRounds)] {
    // Many short tasks, so that a slow core does not hold a fast one up.
    const CpuContext context;
    const int tasks = 64 * context.workers();
    const auto task = [](int64_t /*task*/, int /*worker*/) { kernels::avx2::run_fmas(kRounds); };
    return tasks * operations / seconds([&] { context.parallel_for(tasks, task); });
  };
}

Ceiling read_ceiling(double bytes) {
  if (!is_supported(kernels::Backend::kAvx2)) return {};
  static const CpuContext context;
  const int64_t share = kernels::round_up(std::llround(bytes / sizeof(float) / context.workers()) + 1, 1024);
  const auto values = std::make_shared<kernels::Scratch<float>>(context, context.workers() * share);
  std::fill_n(values->data(), context.workers() * share, 1.0F);
  return [=] {
    const int64_t passes = kernels::ceil_div(1 << 23, share);
    const auto task = [&](int64_t part, int /*worker*/) {
      for (int64_t pass = 0; pass < passes; ++pass) kernels::avx2::read_floats(values->data() + part * share, share);
    };
    return static_cast<double>(passes * context.workers() * share * sizeof(float)) /
           seconds([&] { context.parallel_for(context.workers(), task); });
  };
}
#else
Ceiling fma_ceiling() { return {}; }
Ceiling read_ceiling(double /*bytes*/) { return {}; }
#endif

}  // namespace wick::bench
