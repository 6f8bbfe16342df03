// The matrix products at Winograd's points. They are many and small, so each fetches the operands of the next.
#include "kernels/conv/winograd/transforms_simd.h"

namespace wick::kernels::WICK_ISA::winograd {
namespace {

// A place in an operand that moves on with each step in depth.
struct Ahead {
  const float* start;
  int64_t offset;
  int64_t step;
};

// `strips` tiles, one below the other.
struct Column {
  int64_t strips;
  int64_t depth;
  Left a;
  const float* b;
  float* c;
  bool add;
  Ahead ahead;
};

template <int Rows, int Vectors>
[[gnu::flatten]] void multiply_column(Column& column) {
  const auto [first, row_stride, column_stride] = column.a;
  Ahead ahead = column.ahead;
  for (int64_t strip = 0; strip < column.strips; ++strip) {
    Tile<Rows, Vectors> tile;
    tile.clear();
    Left a = {first + strip * Rows * row_stride, row_stride, 0};
    const float* end = column.b + column.depth * kTileColumns;
#pragma GCC unroll 2
    for (const float* b = column.b; b != end; b += kTileColumns, a.data += column_stride) {
      fetch<Cache::kL1>(ahead.start, ahead.offset);
      ahead.offset += ahead.step;
      tile.add_product(a, {b, 0, 0}, 1);
    }
    // Adding the earlier sum last keeps the chains of roundings short.
    float* c = column.c;
    if (column.add) tile.each([=](Vec& sum, int64_t i, int64_t j) { sum += load(c + i * kTileColumns + j); });
    tile.write(c, kTileColumns);
    column.c += Rows * kTileColumns;
  }
  column.a.data += column.strips * Rows * row_stride;
  column.ahead = ahead;
}

template <int Vectors>
constexpr void (*kByHeight[kTileRows])(Column&) = {multiply_column<1, Vectors>, multiply_column<2, Vectors>,
                                                   multiply_column<3, Vectors>, multiply_column<4, Vectors>,
                                                   multiply_column<5, Vectors>, multiply_column<6, Vectors>};

}  // namespace

void multiply_points(const PointProducts& products) {
  const auto& [rows, columns, depth, a, a_is_transposed, b, far, add, c] = products;
  // Tiles of nearly one height, since a low one has too few sums to keep the FMA units busy.
  const int64_t strips = ceil_div(rows, kTileRows);
  const int64_t height = rows / strips;
  const int64_t higher = rows % strips;
  const auto* by_height = columns > kLanes ? kByHeight<2> : kByHeight<1>;
  const int64_t step = ceil_div(far.stride() * int64_t{sizeof(float)}, strips * depth);
  for (int64_t point = 0; point < kPoints; ++point) {
    const Left left = a_is_transposed ? Left{a[point], 1, a.width} : Left{a[point], a.width, 1};
    Column column = {higher, depth, left, b[point], c[point], add, {far[point + 1], 0, step}};
    if (higher > 0) by_height[height](column);
    column.strips = strips - higher;
    by_height[height - 1](column);
  }
}

}  // namespace wick::kernels::WICK_ISA::winograd
