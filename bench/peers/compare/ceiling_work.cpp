// The machine's two ceilings, as a work whose facts measure both anew.
#include <algorithm>

#include "bench/ceilings_simd.h"
#include "bench/peers/compare/work.h"
#include "runtime/op.h"
#include "wick/factories.h"

namespace wick::compare {
namespace {

const kernels::CeilingLoops& best_loops() {
#define WICK_TRY(set, backend, name) \
  if (is_supported(kernels::Backend::backend)) return kernels::set::name;
  WICK_EACH_SET(WICK_TRY, ceiling_loops)
#undef WICK_TRY
  throw Error("wick has no SIMD code for this CPU, so its ceilings cannot be measured");
}

}  // namespace

Work ceiling_work(const Request& request) {
  const kernels::CeilingLoops& loops = best_loops();
  const int64_t threads = request.numbers.at("threads");
  const int64_t share = kernels::round_up(request.numbers.at("bytes") / 4 / threads + 1, 1024);
  const auto facts = [loops, threads, share, values = ones({threads * share})] {
    const CpuContext context;
    const auto best_rate = [&](int attempts, double amount, int64_t tasks, const auto& task) {
      double best = 0;
      for (int i = 0; i < attempts; ++i)
        best = std::max(best, amount / seconds([&] { context.parallel_for(tasks, task); }));
      return best;
    };
    constexpr int64_t kRounds = 8192;
    const auto multiply = [&](int64_t /*task*/, int /*worker*/) { loops.run_fmas(kRounds); };
    const int64_t passes = kernels::ceil_div(1 << 23, share);
    const auto read = [&](int64_t part, int /*worker*/) {
      for (int64_t pass = 0; pass < passes; ++pass) loops.read_floats(values.data_ptr<float>() + part * share, share);
    };
    const double operations = static_cast<double>(64 * threads) * loops.run_fmas(kRounds);
    const double flops = best_rate(8, operations, 64 * threads, multiply);
    const double bytes = best_rate(3, static_cast<double>(passes * values.nbytes()), threads, read);
    return Facts{{"flops", flops}, {"bytes", bytes}};
  };
  return {.facts = facts};
}

}  // namespace wick::compare
