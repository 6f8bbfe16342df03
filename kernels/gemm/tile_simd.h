// The register micro-kernel, on which the matrix product and attention are built.
#pragma once

#include "kernels/gemm/lookahead_simd.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {

// Twelve sums hide the latency of two FMA units, and leave registers for a row of b and a value of a.
inline constexpr int kTileRows = 6;
inline constexpr int kTileVectors = 2;
inline constexpr int64_t kTileColumns = kTileVectors * kLanes;

// AVX-512 has the registers for a tile over two panels, which loads fewer values for each FMA.
inline constexpr int kWideVectors = kLanes == 16 ? 2 * kTileVectors : kTileVectors;
inline constexpr int64_t kWideColumns = kWideVectors * kLanes;

// The left factor. Its values are broadcast one at a time, so it may have any strides.
struct Left {
  const float* data;
  int64_t row_stride;
  int64_t column_stride;
};

// The right factor, in panels of kTileColumns adjacent columns. A row-major matrix has a panel_stride of kTileColumns.
struct Right {
  // The part from a panel's first column on.
  WICK_INLINE Right from(uint64_t column) const {
    return {data + column / kTileColumns * panel_stride, row_stride, panel_stride};
  }

  const float* data;
  int64_t row_stride;
  int64_t panel_stride;
};

// What a product is added to: nothing if there is no data, and the same for each row if there is no stride. It is added
// last, so that no chain of roundings is longer than one product is deep.
struct Start {
  const float* data = nullptr;
  int64_t stride = 0;
};

// A block of sums that lives in registers.
template <int Rows, int Vectors>
struct Tile {
  // Calls body(sum, row, column) for each vector.
  template <class Body>
  WICK_INLINE void each(Body body) {
#pragma GCC unroll 8
    for (int i = 0; i < Rows; ++i) {
#pragma GCC unroll 8
      for (int j = 0; j < Vectors; ++j) body(sums[i][j], int64_t{i}, j * kLanes);
    }
  }

  WICK_INLINE void clear() {
    each([](Vec& sum, int64_t /*row*/, int64_t /*column*/) { sum = Vec(0); });
  }
  WICK_INLINE void add(const float* from, int64_t stride) {
    each([=](Vec& sum, int64_t i, int64_t j) { sum += load(from + i * stride + j); });
  }
  WICK_INLINE void write(float* to, int64_t stride) {
    each([=](Vec& sum, int64_t i, int64_t j) { store(to + i * stride + j, sum); });
  }

  // sums += a b. Each sum is one chain of FMAs, so its bits do not depend on the shape of the tile.
  WICK_INLINE void add_product(Left a, Right b, int64_t depth) {
#pragma GCC unroll 2
    for (int64_t p = 0; p < depth; ++p, a.data += a.column_stride, b.data += b.row_stride) {
      each([=](Vec& sum, int64_t i, int64_t j) {
        sum = fma(Vec(a.data[i * a.row_stride]), load(b.from(j).data + j % kTileColumns), sum);
      });
    }
  }

  Vec sums[Rows][Vectors];
};

// c = start + a b for small matrices that are in the cache. `start` may be c.
// It works on whole vectors, so the rows of b and c must be padded to a multiple of kLanes.
// It steps `ahead` once for each strip of tiles.
void multiply(int64_t rows, int64_t columns, int64_t depth, Left a, Right b, Start start, float* c, int64_t c_stride,
              Lookaheads* ahead = nullptr);

}  // namespace wick::kernels::WICK_ISA
