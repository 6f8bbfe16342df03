// Packs the operands of the micro-kernel, converting 16-bit floats on the way.
#include "kernels/gemm/pack_simd.h"

#include "kernels/gemm/variants.h"
#include "kernels/simd/strided.h"

namespace wick::kernels::WICK_ISA {
namespace {

// The slow way to load up to kLanes elements, for tails and for matrices with no unit stride.
[[gnu::noinline]] Vec load_slowly(Input from, int64_t i, int64_t stride, int64_t count) {
  return stride == 1 ? load(from, i, count) : gather(from + i, stride, count);
}

// Copies each row a vector at a time. Vector j of a row goes to place(row, j).
template <class Place>
WICK_INLINE void copy_vectors(Matrix from, int64_t rows, int64_t columns, Place place) {
  const int64_t whole = from.column_stride == 1 ? columns / kLanes : 0;
  with_known_dtype(from.values, [=](Input values) {
    for (int64_t i = 0; i < rows; ++i) {
#pragma GCC unroll 4
      for (int64_t j = 0; j < whole; ++j) store(place(i, j), load(values, i * from.row_stride + j * kLanes));
    }
  });
  for (int64_t j = whole; j * kLanes < columns; ++j) {
    const int64_t count = smaller(kLanes, columns - j * kLanes);
    if (from.column_stride == 1 && from.values.dtype == kFloat32) {
      const float* tails = static_cast<const float*>(from.values.data) + j * kLanes;
      for (int64_t i = 0; i < rows; ++i) store(place(i, j), load_partial(tails + i * from.row_stride, count));
      return;
    }
    for (int64_t i = 0; i < rows; ++i) {
      store(place(i, j),
            load_slowly(from.values, i * from.row_stride + j * kLanes * from.column_stride, from.column_stride, count));
    }
  }
}

// Packs up to kLanes columns, each of adjacent elements, into one half of a panel. All but whole squares of float32 are
// converted and filled up first.
void transpose_columns(const Matrix& from, int64_t rows, int64_t columns, float* to) {
  constexpr int64_t kStagedRows = 4 * kLanes;
  alignas(kCacheLine) float staged[kLanes * kStagedRows];
  if (columns < kLanes) std::memset(staged, 0, sizeof staged);
  const bool in_place = from.values.dtype == kFloat32 && columns == kLanes;
  for (int64_t first = 0, count = 0; first < rows; first += count) {
    const float* values = staged;
    int64_t stride = kStagedRows;
    if (in_place && rows - first >= kLanes) {
      count = rows / kLanes * kLanes;
      values = static_cast<const float*>(from.values.data);
      stride = from.column_stride;
    } else {
      count = smaller(kStagedRows, rows - first);
      pack_rows(transposed(block(from, 0, first, 0)), columns, count, staged, kStagedRows);
    }
    for (int64_t i = 0; i < count; i += kLanes) {
      Vec square[kLanes];
      gather_square({values + i, kFloat32}, stride, square);
      WICK_UNROLL
      for (int64_t j = 0; j < kLanes; ++j) {
        if (i + j < count) store(to + (first + i + j) * kTileColumns, square[j]);
      }
    }
  }
}

}  // namespace

void pack_rows(const Matrix& from, int64_t rows, int64_t columns, float* to, int64_t stride) {
  copy_vectors(from, rows, columns, [=](int64_t i, int64_t j) { return to + i * stride + j * kLanes; });
}

Right pack_panels(const Matrix& from, int64_t rows, int64_t columns, float* to) {
  const auto place = [=](int64_t i, uint64_t j) {
    return to + (j / kTileVectors * rows + i) * kTileColumns + j % kTileVectors * kLanes;
  };
  if (from.row_stride == 1 && from.column_stride != 1) {
    for (int64_t j = 0; j < columns; j += kLanes) {
      transpose_columns(block(from, 0, 0, j), rows, smaller(kLanes, columns - j), place(0, j / kLanes));
    }
  } else {
    copy_vectors(from, rows, columns, place);
  }
  return {to, kTileColumns, rows * kTileColumns};
}

void pack_bias(const GemmArgs& args, int64_t column, int64_t columns, float* to) {
  if (args.bias) return pack_rows({args.bias + column, 0, 1}, 1, columns, to, 0);
  for (int64_t j = 0; j < columns; j += kLanes) store(to + j, Vec(0));
}

}  // namespace wick::kernels::WICK_ISA
