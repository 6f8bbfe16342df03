// The primitives of the direct convolution for CPUs with no tuned kernel, on Eigen's fixed-size arrays.
#include <Eigen/Core>

#include "kernels/conv/primitives.h"
#include "kernels/gemm/element_type.h"

namespace wick::kernels::eigen {
namespace {

using direct::Planes;
using direct::Product;

constexpr int64_t kPlaneColumns = 8;

using Lanes = Eigen::Array<float, kPlaneColumns, 1>;
using LanesAt = Eigen::Map<const Lanes>;

// With vectors of four floats, ten sums leave registers for a row of b, a value of a and a product.
constexpr int64_t kTileRows = 5;

void pack(const Matrix& from, int64_t rows, int64_t columns, const Planes& to) {
  with_element_type(from.values.dtype, [&]<class Element>(Element /*type*/) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; j += kPlaneColumns) {
        const Element* values =
            static_cast<const Element*>(from.values.data) + i * from.row_stride + j * from.column_stride;
        float* lanes = to.data + i * to.row_stride + j / kPlaneColumns * to.plane_stride;
        for (int64_t k = 0; k < kPlaneColumns; ++k) {
          lanes[k] = j + k < columns ? static_cast<float>(values[k * from.column_stride]) : 0;
        }
      }
    }
  });
}

void store(const float* from, int64_t stride, int64_t count, Output to) {
  with_element_type(to.dtype, [&]<class Element>(Element /*type*/) {
    for (int64_t i = 0; i < count; ++i) static_cast<Element*>(to.data)[i] = static_cast<Element>(from[i * stride]);
  });
}

void transpose(const float* from, int64_t from_stride, int64_t rows, int64_t columns, Output to, int64_t to_stride) {
  for (int64_t j = 0; j < columns; ++j) store(from + j, from_stride, rows, to + j * to_stride);
}

void multiply_tile(const Product& product, int64_t row, int64_t column) {
  const int64_t rows = smaller(kTileRows, product.rows - row);
  const float* a[kTileRows];
  Lanes sums[kTileRows];
  for (int64_t i = 0; i < kTileRows; ++i) {
    a[i] = product.a.data + product.row_offsets[row + smaller(i, rows - 1)];  // rows past the end repeat the last
    sums[i].setZero();
  }
  for (int64_t p = 0; p < product.depth; ++p) {
    const Lanes b = LanesAt(product.b + column * product.b_rows + p * kPlaneColumns);
    const int64_t offset = product.depth_offsets[p];
#pragma GCC unroll 8
    for (int64_t i = 0; i < kTileRows; ++i) sums[i] += a[i][offset] * b;
  }
#pragma GCC unroll 8
  for (int64_t i = 0; i < kTileRows; ++i) {
    if (i == rows) break;
    const Lanes sum = sums[i] + LanesAt(product.start + (row + i) * product.start_stride + column);
    store(sum.data(), 1, smaller(kPlaneColumns, product.columns - column),
          product.c + (product.c_rows[row + i] + column));
  }
}

void multiply(const Product& product) {
  for (int64_t column = 0; column < product.columns; column += kPlaneColumns) {
    for (int64_t row = 0; row < product.rows; row += kTileRows) multiply_tile(product, row, column);
  }
}

}  // namespace

constinit const direct::Primitives conv_primitives = {kPlaneColumns, pack, multiply, transpose};

}  // namespace wick::kernels::eigen
