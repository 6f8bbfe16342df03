// The primitives of the direct convolution, on the register tile of the matrix product.
#include "kernels/cache.h"
#include "kernels/conv/primitives.h"
#include "kernels/gemm/tile_simd.h"
#include "kernels/simd/strided.h"

namespace wick::kernels::WICK_ISA {
namespace {

using direct::Planes;
using direct::Product;

// So much of b stays in the L1 cache while all rows of a pass by.
constexpr int64_t kCachedFloats = 4608;

// Packs whole planes. It takes the matrices by value, or each store would make it load them again.
WICK_INLINE void pack_planes(Matrix from, int64_t rows, int64_t planes, Planes to) {
  const auto each_vector = [&](int64_t first_row, auto read) {
    for (int64_t i = first_row; i < rows; ++i) {
#pragma GCC unroll 2
      for (int64_t j = 0; j < planes; ++j) {
        store(to.data + i * to.row_stride + j * to.plane_stride, read(i * from.row_stride, j * kLanes));
      }
    }
  };
  if (from.column_stride == 1) return each_vector(0, [&](int64_t i, int64_t j) { return load(from.values, i + j); });

  const int64_t whole = from.row_stride == 1 ? rows / kLanes * kLanes : 0;
  for (int64_t j = 0; j < planes; ++j) {
    for (int64_t i = 0; i < whole; i += kLanes) {
      Vec square[kLanes];
      gather_square(from.values + (j * kLanes * from.column_stride + i), from.column_stride, square);
      for (int64_t k = 0; k < kLanes; ++k) store(to.data + (i + k) * to.row_stride + j * to.plane_stride, square[k]);
    }
  }
  each_vector(whole, [&](int64_t i, int64_t j) {
    return gather(from.values + (i + j * from.column_stride), from.column_stride, kLanes);
  });
}

void pack(const Matrix& from, int64_t rows, int64_t columns, const Planes& to) {
  const int64_t planes = columns / kLanes;
  with_known_dtype(from.values, [&](Input values) {
    pack_planes({values, from.row_stride, from.column_stride}, rows, planes, to);
  });
  const int64_t rest = columns % kLanes;
  for (int64_t i = 0; rest > 0 && i < rows; ++i) {
    const Input first = from.values + (i * from.row_stride + planes * kLanes * from.column_stride);
    store(to.data + i * to.row_stride + planes * to.plane_stride,
          from.column_stride == 1 ? load(first, 0, rest) : gather(first, from.column_stride, rest));
  }
}

void transpose_matrix(const float* from, int64_t from_stride, int64_t rows, int64_t columns, Output to,
                      int64_t to_stride) {
  for (int64_t j = 0; j < columns; j += kLanes) {
    for_each_vector(rows, [=](int64_t i, int64_t count) {
      Vec square[kLanes];
      for (int64_t k = 0; k < kLanes; ++k) square[k] = k < count ? load(from + (i + k) * from_stride + j) : Vec(0);
      transpose(square);
      for (int64_t k = 0; k < smaller(kLanes, columns - j); ++k) store(to, (j + k) * to_stride + i, square[k], count);
    });
  }
}

// The micro-kernel of the matrix product, but for where it finds a.
template <int Rows, int Vectors>
WICK_INLINE void sum_tile(const Product& product, const int64_t* row_offsets, int64_t column,
                          Tile<Rows, Vectors>& tile) {
  const float* a[Rows];
  for (int i = 0; i < Rows; ++i) a[i] = product.a.data + row_offsets[i];
  const int64_t depth = product.depth;
  const int64_t b_rows = product.b_rows;
  const float* b = product.b + column * b_rows;
  tile.clear();
#pragma GCC unroll 2
  for (int64_t p = 0; p < depth; ++p, b += kLanes) {
    const int64_t offset = product.depth_offsets[p];
    tile.each([&](Vec& sum, int64_t i, int64_t j) { sum = fma(Vec(a[i][offset]), load(b + j * b_rows), sum); });
  }
}

template <int Rows, int Vectors>
WICK_INLINE void run_tile(const Product& product, int64_t row, int64_t column) {
  Tile<Rows, Vectors> tile;
  sum_tile(product, product.row_offsets + row, column, tile);
  const float* start = product.start + row * product.start_stride + column;
  tile.each([&](Vec& sum, int64_t i, int64_t j) { sum += load(start + i * product.start_stride + j); });
  with_known_dtype(product.c, [&, rows = product.c_rows + row](Output c) {
    for (int i = 0; i < Rows; ++i) {
      const int64_t index = rows[i] + column;
      for (int j = 0; j < Vectors; ++j) store(c, index + j * kLanes, tile.sums[i][j]);
    }
  });
}

// Runs the whole tiles of one strip, from `column` to `end`.
template <int Vectors>
[[gnu::flatten, gnu::noinline]] void run_whole_tiles(const Product& product, int64_t row, int64_t column, int64_t end) {
  for (; column < end; column += Vectors * kLanes) run_tile<kTileRows, Vectors>(product, row, column);
}

// The same down a product that is one vector wide, where it takes more rows to hide the latency of the FMAs. It takes
// the product by value, or each store would make it load that again. Gives the first row that it left.
[[gnu::flatten, gnu::noinline]] int64_t run_one_plane(const Product product) {
  constexpr int kRows = 8;
  int64_t row = 0;
  for (; row + kRows <= product.rows; row += kRows) run_tile<kRows, 1>(product, row, 0);
  return row;
}

template <int Rows, int Vectors>
[[gnu::flatten]] void sum_to_memory(const Product& product, const int64_t* row_offsets, int64_t column, float* sums) {
  Tile<Rows, Vectors> tile;
  sum_tile(product, row_offsets, column, tile);
  tile.write(sums, kWideColumns);
}

template <int Rows>
constexpr decltype(&sum_to_memory<1, 1>) kByVectors[] = {sum_to_memory<Rows, 1>, sum_to_memory<Rows, 2>,
                                                         sum_to_memory<Rows, kWideVectors - 1>,
                                                         sum_to_memory<Rows, kWideVectors>};

// A tile that hangs over an edge of c goes through memory. Its rows past the end repeat the last.
[[gnu::noinline]] void run_edge_tile(const Product& product, int64_t row, int64_t column) {
  const int64_t rows = smaller(kTileRows, product.rows - row);
  const int64_t columns = smaller(kWideColumns, product.columns - column);
  int64_t offsets[kTileRows];
  for (int64_t i = 0; i < kTileRows; ++i) offsets[i] = product.row_offsets[row + smaller(i, rows - 1)];
  alignas(kCacheLine) float sums[kTileRows * kWideColumns];
  const auto* by_vectors = rows <= kTileRows / 2 ? kByVectors<kTileRows / 2> : kByVectors<kTileRows>;
  by_vectors[ceil_div(columns, kLanes) - 1](product, offsets, column, sums);
  for (int64_t i = 0; i < rows; ++i) {
    const float* start = product.start + (row + i) * product.start_stride + column;
    for_each_vector(columns, [&, c = product.c, index = product.c_rows[row + i] + column](int64_t j, int64_t count) {
      store(c, index + j, load(sums + i * kWideColumns + j) + load(start + j), count);
    });
  }
}

void run_strips(const Product& product) {
  if (product.columns == kLanes) {
    for (int64_t row = run_one_plane(product); row < product.rows; row += kTileRows) run_edge_tile(product, row, 0);
    return;
  }
  const int64_t width = larger(1, kCachedFloats / (kWideColumns * larger(product.depth, 1))) * kWideColumns;
  for (int64_t column = 0; column < product.columns; column += width) {
    const int64_t end = smaller(column + width, product.columns);
    // Meanwhile, fetch the next part of b.
    const float* next = product.b + round_up(end, kLanes) * product.b_rows;
    const int64_t floats = product.b_is_far ? (end - column) * product.depth : 0;
    const int64_t lines = ceil_div(floats, kLineFloats * ceil_div(product.rows, kTileRows));
    for (int64_t row = 0; row < product.rows; row += kTileRows) {
      for (int64_t i = 0; i < lines; ++i, next += kLineFloats) fetch(next);
      const bool is_high = row + kTileRows <= product.rows;
      const int64_t wide = is_high ? end / kWideColumns * kWideColumns : column;
      if (wide > column) run_whole_tiles<kWideVectors>(product, row, column, wide);
      if (is_high && end - wide == kTileColumns) {
        run_whole_tiles<kTileVectors>(product, row, wide, end);
      } else {
        for (int64_t j = wide; j < end; j += kWideColumns) run_edge_tile(product, row, j);
      }
    }
  }
}

}  // namespace

constinit const direct::Primitives conv_primitives = {
    kLanes, pack, run_strips, transpose_matrix, run_narrow_pass, sum_depthwise_gradient};

}  // namespace wick::kernels::WICK_ISA
