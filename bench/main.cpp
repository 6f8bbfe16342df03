// wick-bench: reads its options, measures the ceilings and runs the benchmarks.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdio>
#include <string_view>

#include "bench/ceilings.h"
#include "bench/harness.h"

namespace wick::bench {
namespace {

constexpr const char* kUsage =
    "usage: wick-bench [--device NAME] [--threads N] [--reference] [Google Benchmark's options]\n"
    "  --device NAME cpu (the default), cuda or cuda:N\n"
    "  --threads N   threads for each kernel (default: all usable CPUs)\n"
    "  --reference   also time the reference variants\n";

int parse_count(std::string_view text) {
  int count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size())
    fail("--threads", "expected a number, got '", text, "'");
  return count;
}

struct Options {
  Device device;
  bool time_references = false;
};

// Reads the options that Google Benchmark has left.
Options read_options(int argc, char** argv) {
  Options options;
  for (int i = 1; i < argc; ++i) {
    const std::string_view option = argv[i];
    if (option == "--reference") {
      options.time_references = true;
    } else if (option == "--device") {
      options.device = ++i < argc ? argv[i] : "";
      check_available(options.device);
    } else if (option == "--threads") {
      set_num_threads(parse_count(++i < argc ? argv[i] : ""));
    } else if (option.starts_with("--threads=")) {
      set_num_threads(parse_count(option.substr(option.find('=') + 1)));
    } else {
      fail("wick-bench", "unknown option '", option, "'");
    }
  }
  return options;
}

void report(const char* name, const Ceiling& ceiling, int runs, const char* unit) {
  if (!ceiling) return;
  std::vector<int64_t> rates(runs);
  for (int64_t& rate : rates) rate = std::llround(ceiling() / 1e9);
  std::sort(rates.begin(), rates.end());
  benchmark::AddCustomContext(name, concat(rates[runs / 2], " ", unit, " (", rates.front(), " to ", rates.back(), ")"));
}

int run(const Options& options) {
  add_gemm_cases(options.device);
  add_conv_cases();
  add_attention_cases();
  add_row_cases();
  add_image_cases();
  add_streaming_cases();
#if WICK_HAS_MODELS
  add_decoding_cases();
#endif
  register_cases(options.device, options.time_references);

  if (options.device.is_cuda()) {
    benchmark::AddCustomContext("GPU", cuda::properties(options.device).name);
  } else {
    benchmark::AddCustomContext("threads", concat(get_num_threads()));
    report("FMA ceiling", fma_ceiling(), 200, "GFLOP/s");
    report("read ceiling, 256 MB", read_ceiling(256e6), 9, "GB/s");
  }
  const size_t matched = benchmark::RunSpecifiedBenchmarks();
  benchmark::Shutdown();
  return matched == 0 || any_mismatch() ? 1 : 0;
}

}  // namespace
}  // namespace wick::bench

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv, [] {
    std::fputs(wick::bench::kUsage, stdout);
    benchmark::PrintDefaultHelp();
  });
  wick::bench::Options options;
  try {
    options = wick::bench::read_options(argc, argv);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n%s", error.what(), wick::bench::kUsage);
    return 2;
  }
  return wick::bench::run(options);
}
