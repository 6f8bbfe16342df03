// A plug-in with a matrix product, which wick-bench checks against the reference and times beside the others:
//   wick-bench --load build/libown_variant.so --shape 256x256x256 --threads 1,2
#include "bench/plugin.h"
#include "kernels/gemm/gemm.h"

namespace {

using wick::kernels::GemmArgs;

// One product of floats, with both operands adjacent along k, as in a linear layer. Other cases are listed as skipped.
bool accepts(const GemmArgs& args) {
  return args.a.values.dtype == wick::kFloat32 && args.b.values.dtype == wick::kFloat32 &&
         args.c.dtype == wick::kFloat32 && args.batch == 1 && args.a.column_stride == 1 && args.b.row_stride == 1 &&
         args.activation == wick::kernels::Activation::kNone && !args.dropout && !args.residual;
}

// Several sums side by side, which the compiler can keep in vector registers.
float dot(const float* a, const float* b, int64_t size) {
  constexpr int kSums = 16;
  float sums[kSums] = {};
  int64_t p = 0;
  for (; p + kSums <= size; p += kSums) {
    for (int lane = 0; lane < kSums; ++lane) sums[lane] += a[p + lane] * b[p + lane];
  }
  float total = 0;
  for (; p < size; ++p) total += a[p] * b[p];
  for (const float sum : sums) total += sum;
  return total;
}

void dot_products(const wick::kernels::Context& context, const GemmArgs& args) {
  const auto* a = static_cast<const float*>(args.a.values.data);
  const auto* b = static_cast<const float*>(args.b.values.data);
  const auto* bias = static_cast<const float*>(args.bias.data);
  auto* c = static_cast<float*>(args.c.data);
  context.parallel_for(args.m, [&](int64_t i, int /*worker*/) {
    for (int64_t j = 0; j < args.n; ++j) {
      const float sum = dot(a + i * args.a.row_stride, b + j * args.b.column_stride, args.k);
      c[i * args.n + j] = bias != nullptr ? sum + bias[j] : sum;
    }
  });
}

}  // namespace

WICK_BENCH_PLUGIN(variants) { variants.add(wick::kernels::gemm, "dot_products", dot_products, accepts); }
