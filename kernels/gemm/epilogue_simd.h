// What happens to finished sums on their way from the registers to c: activation, dropout, residual and rounding.
#pragma once

#include "kernels/dropout/mask_simd.h"
#include "kernels/gemm/gemm.h"
#include "kernels/gemm/tile_simd.h"

namespace wick::kernels::WICK_ISA {

// Finishes `count` sums, which include the bias, as the elements of c from `index` on. Uses up whole vectors of them.
void finish_row(const GemmArgs& args, float* sums, int64_t index, int64_t count);

// Activates whole vectors in place.
void activate_vectors(Activation activation, float* values, int64_t count);

// The same steps as finish_row for a whole tile, with each branch taken once.
WICK_INLINE void finish_tile(const GemmArgs& args, Tile<kTileRows, kTileVectors>& tile, int64_t index) {
  const int64_t n = args.n;
  if (args.activation == Activation::kRelu) {
    tile.each([](Vec& sum, int64_t /*row*/, int64_t /*column*/) { sum = max(Vec(0), sum); });
  } else if (args.activation != Activation::kNone) {
    float values[kTileRows * kTileColumns];
    tile.write(values, kTileColumns);
    activate_vectors(args.activation, values, kTileRows * kTileColumns);
    tile.read(values, kTileColumns);
  }
  if (const DropoutMask mask = args.dropout) {
    tile.each([=](Vec& sum, int64_t i, int64_t j) { sum *= dropout_factors(mask, index + i * n + j); });
  }
  if (args.residual) {
    with_known_dtype(args.residual, [&](Input residual) {
      tile.each([=](Vec& sum, int64_t i, int64_t j) { sum += load(residual, index + i * n + j); });
    });
  }
  with_known_dtype(
      args.c, [&](Output c) { tile.each([=](Vec& sum, int64_t i, int64_t j) { store(c, index + i * n + j, sum); }); });
}

}  // namespace wick::kernels::WICK_ISA
