// Covers a small product with tiles of every height and width.
#include "kernels/gemm/tile_simd.h"

namespace wick::kernels::WICK_ISA {
namespace {

template <int Rows, int Vectors>
WICK_INLINE void multiply_tile(int64_t column, int64_t depth, Left a, Right b, const float* start, int64_t start_stride,
                               float* c, int64_t c_stride) {
  Tile<Rows, Vectors> tile;
  tile.clear();
  tile.add_product(a, b.from(column), depth);
  if (start != nullptr) tile.add(start + column, start_stride);
  tile.write(c + column, c_stride);
}

template <int Rows>
[[gnu::flatten]] void multiply_strip(int64_t columns, int64_t depth, const Left& a, const Right& b, const Start& start,
                                     float* c, int64_t c_stride) {
  static_assert(kTileVectors == 2);
  int64_t j = 0;
  for (; j + kWideColumns - kLanes < columns; j += kWideColumns) {
    multiply_tile<Rows, kWideVectors>(j, depth, a, b, start.data, start.stride, c, c_stride);
  }
  if (kWideVectors > 2 && j + kLanes < columns) {
    multiply_tile<Rows, 2>(j, depth, a, b, start.data, start.stride, c, c_stride);
    j += kTileColumns;
  }
  if (j < columns) multiply_tile<Rows, 1>(j, depth, a, b, start.data, start.stride, c, c_stride);
}

constexpr decltype(&multiply_strip<1>) kStrips[kTileRows] = {multiply_strip<1>, multiply_strip<2>, multiply_strip<3>,
                                                             multiply_strip<4>, multiply_strip<5>, multiply_strip<6>};

}  // namespace

void multiply(int64_t rows, int64_t columns, int64_t depth, Left a, Right b, Start start, float* c, int64_t c_stride,
              Lookaheads* ahead) {
  for (int64_t i = 0, height = 0; i < rows; i += height) {
    // A very low tile has too few sums to keep the FMA units busy, so the last two share their rows evenly.
    const int64_t left = rows - i;
    height = left <= kTileRows ? left : smaller(kTileRows, (left + 1) / 2);
    if (ahead != nullptr) ahead->step();
    kStrips[height - 1](columns, depth, {a.data + i * a.row_stride, a.row_stride, a.column_stride}, b,
                        {start.data != nullptr ? start.data + i * start.stride : nullptr, start.stride},
                        c + i * c_stride, c_stride);
  }
}

}  // namespace wick::kernels::WICK_ISA
