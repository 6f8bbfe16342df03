// Times the loops of ceilings_simd.cpp on every thread at once.
#include "bench/ceilings.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "bench/harness.h"

namespace wick::bench {

#if WICK_HAS_AVX2
namespace {

// A ceiling is the best of many short runs, since a disturbance can only slow one down.
double least_seconds(double budget, const std::function<void(int64_t thread)>& work) {
  const CpuContext context;
  double least = budget;
  for (double spent = 0; spent < budget;) {
    const double time =
        seconds([&] { context.parallel_for(context.workers(), [&](int64_t task, int /*worker*/) { work(task); }); });
    least = spent == 0 ? time : std::min(least, time);
    spent += time;
  }
  return least;
}

}  // namespace

double fma_ceiling() {
  if (!is_supported(kernels::Backend::kAvx2)) return 0;
  constexpr int64_t kRounds = 1 << 20;
  static const double ceiling = get_num_threads() * kernels::avx2::run_fmas(kRounds) /
                                least_seconds(0.3, [](int64_t /*thread*/) { kernels::avx2::run_fmas(kRounds); });
  return ceiling;
}

double read_ceiling(double bytes) {
  if (!is_supported(kernels::Backend::kAvx2)) return 0;
  static std::map<int64_t, double> ceilings;
  const int threads = get_num_threads();
  const int64_t share = kernels::round_up(std::llround(bytes / sizeof(float) / threads) + 1, 1024);
  double& ceiling = ceilings[share];
  if (ceiling == 0) {
    const CpuContext context;
    const kernels::Scratch<float> values(context, threads * share);
    std::fill_n(values.data(), threads * share, 1.0F);
    const int64_t passes = kernels::ceil_div(1 << 20, share);
    const double time = least_seconds(0.1, [&](int64_t thread) {
      for (int64_t pass = 0; pass < passes; ++pass) kernels::avx2::read_floats(values.data() + thread * share, share);
    });
    ceiling = static_cast<double>(passes * threads * share * sizeof(float)) / time;
  }
  return ceiling;
}
#else
double fma_ceiling() { return 0; }
double read_ceiling(double /*bytes*/) { return 0; }
#endif

}  // namespace wick::bench
