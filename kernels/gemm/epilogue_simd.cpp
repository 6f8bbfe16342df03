// The epilogue for sums that are in memory.
#include "kernels/gemm/epilogue_simd.h"

#include "kernels/dropout/mask_simd.h"
#include "kernels/gemm/variants.h"
#include "kernels/simd/math.h"

namespace wick::kernels::WICK_ISA {

[[gnu::flatten]] void finish_rows(const GemmArgs& args, float* sums, int64_t stride, int64_t index, int64_t rows,
                                  int64_t count) {
  const int64_t n = args.n;
  // Replaces each vector by step(vector, its index in c, its lanes).
  const auto apply = [=](auto step) {
    for (int64_t i = 0; i < rows; ++i) {
      float* row = sums + i * stride;
      for (int64_t j = 0; j < count; j += kLanes) {
        store(row + j, step(load(row + j), index + i * n + j, smaller(kLanes, count - j)));
      }
    }
  };
  if (const Activation activation = args.activation; activation == Activation::kRelu) {
    apply([](Vec sum, int64_t /*at*/, int64_t /*lanes*/) { return max(Vec(0), sum); });
  } else if (activation != Activation::kNone) {
    apply([=](Vec sum, int64_t /*at*/, int64_t /*lanes*/) { return activate(activation, sum); });
  }
  if (const DropoutMask mask = args.dropout) {
    apply([=](Vec sum, int64_t at, int64_t /*lanes*/) { return sum * dropout_factors(mask, at); });
  }
  if (const Input residual = args.residual) {
    apply([=](Vec sum, int64_t at, int64_t lanes) { return sum + load(residual, at, lanes); });
  }
  // A masked store is slow. Short whole rows lie end to end, so each but the last few may run into the next.
  int64_t first = 0;
  if (count == n && n < kLanes && args.c.dtype == kFloat32) {
    for (float* c = static_cast<float*>(args.c.data) + index; (rows - first) * n >= kLanes; ++first, c += n)
      store(c, load(sums + first * stride));
  }
  with_known_dtype(args.c, [=](Output c) {
    for (int64_t i = first; i < rows; ++i) {
      const float* row = sums + i * stride;
      for_each_vector(count, [=](int64_t j, int64_t lanes) { store(c, index + i * n + j, load(row + j), lanes); });
    }
  });
}

}  // namespace wick::kernels::WICK_ISA
