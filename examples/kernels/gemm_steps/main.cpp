// Has wick-bench check and time the steps from three loops to a fast matrix product. It takes wick-bench's options.
#include <vector>

#include "bench/bench.h"
#include "examples/kernels/gemm_steps/steps.h"

namespace wick::kernels {
namespace {

// The steps leave out all that would hide the idea: other dtypes and layouts, edges, and threads.
bool is_simple(const GemmArgs& args) {
  const auto is_row_major = [](const Matrix& x, int64_t columns) {
    return x.values.dtype == kFloat32 && x.row_stride == columns && x.column_stride == 1;
  };
  return is_row_major(args.a, args.k) && is_row_major(args.b, args.n) && args.c.dtype == kFloat32 && args.batch == 1 &&
         !args.bias && args.activation == Activation::kNone && !args.dropout && !args.residual && args.m % 4 == 0 &&
         args.n % 32 == 0 && args.k % 128 == 0;
}

void add_steps() {
  const auto add = [](const char* name, std::initializer_list<Variant<GemmArgs>> for_each_set) {
    for (const Variant<GemmArgs>& step : for_each_set) {
      if (step.backend == best_cpu_backend()) bench::variants().add(gemm, name, step.run, is_simple, step.backend);
    }
  };
  add("1_three_loops", {WICK_SIMD_VARIANT(three_loops)});
  add("2_along_rows", {WICK_SIMD_VARIANT(along_rows)});
  add("3_in_vectors", {WICK_SIMD_VARIANT(in_vectors)});
  add("4_in_registers", {WICK_SIMD_VARIANT(in_registers)});
  add("5_in_blocks", {WICK_SIMD_VARIANT(in_blocks)});
}

}  // namespace
}  // namespace wick::kernels

int main(int argc, char** argv) {
  wick::kernels::add_steps();
  std::vector<const char*> words = {argv[0], "gemm", "--form", "dx", "--threads", "1"};
  if (argc == 1) words.insert(words.end(), {"--shape", "256x1024x1024", "--seconds", "2"});
  words.insert(words.end(), argv + 1, argv + argc);
  return wick::bench::run(static_cast<int>(words.size()), words.data());
}
