// What happens to finished sums on their way from the registers to c: activation, dropout, residual and rounding.
#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/tile_simd.h"

namespace wick::kernels::WICK_ISA {

// Finishes `count` sums, which include the bias, as the elements of c from `index` on. Uses up whole vectors of them.
// Each further row lies `stride` floats later.
void finish_rows(const GemmArgs& args, float* sums, int64_t stride, int64_t index, int64_t rows, int64_t count);
WICK_INLINE void finish_row(const GemmArgs& args, float* sums, int64_t index, int64_t count) {
  finish_rows(args, sums, 0, index, 1, count);
}

// The same steps for a whole tile. The rarer ones go through memory, which keeps the code short.
WICK_INLINE void finish_tile(const GemmArgs& args, Tile<kTileRows, kWideVectors>& tile, int64_t index) {
  const int64_t n = args.n;
  const bool is_rare = args.dropout || (args.residual && args.residual.dtype != kFloat32) || args.c.dtype != kFloat32;
  if (is_rare || (args.activation != Activation::kNone && args.activation != Activation::kRelu)) {
    alignas(kCacheLine) float sums[kTileRows * kWideColumns];
    tile.write(sums, kWideColumns);
    return finish_rows(args, sums, kWideColumns, index, kTileRows, kWideColumns);
  }
  if (args.activation == Activation::kRelu) {
    tile.each([](Vec& sum, int64_t /*row*/, int64_t /*column*/) { sum = max(Vec(0), sum); });
  }
  if (const auto* residual = static_cast<const float*>(args.residual.data)) {
    tile.each([=](Vec& sum, int64_t i, int64_t j) { sum += load(residual + index + i * n + j); });
  }
  tile.write(static_cast<float*>(args.c.data) + index, n);
}

}  // namespace wick::kernels::WICK_ISA
