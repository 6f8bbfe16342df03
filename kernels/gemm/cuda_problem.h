// The matrix product as a Problem for the ladder in kernels/cuda/product.h.
#pragma once

#include "kernels/cuda/product.h"
#include "kernels/gemm/variants.h"

namespace wick::kernels::cuda {

struct GemmProblem : ProductShape {
  explicit GemmProblem(const GemmArgs& given)
      : ProductShape{given.batch, given.m, given.n, given.k, given.a.column_stride == 1, given.b.row_stride == 1},
        args(given) {}

  WICK_DEVICE Input a(int64_t matrix, int64_t row, int64_t p) const { return block(args.a, matrix, row, p).values; }
  WICK_DEVICE Input b(int64_t matrix, int64_t p, int64_t column) const {
    return block(args.b, matrix, p, column).values;
  }

  WICK_DEVICE const void* any_operand() const { return args.a.values.data; }

  template <class T>
  WICK_DEVICE void finish(int64_t matrix, int64_t row, int64_t column, T sum) const {
    const int64_t index = (matrix * m + row) * n + column;
    const T value = activate(args.activation, sum + load_or(args.bias, column, T(0)));
    store(args.c, index, value * dropout_factor<T>(args.dropout, index) + load_or(args.residual, index, T(0)));
  }

  GemmArgs args;
};

}  // namespace wick::kernels::cuda
