// Copies blocks of any float dtype and strides into the float32 layouts that the micro-kernel reads fastest.
#pragma once

#include "kernels/gemm/gemm.h"
#include "kernels/gemm/tile_simd.h"

namespace wick::kernels::WICK_ISA {

// Row-major, with `stride` floats to a row. Zeros fill up the last vector of each row.
void pack_rows(const Matrix& from, int64_t rows, int64_t columns, float* to, int64_t stride);

// A right factor: panel after panel, each [rows, kTileColumns]. Zeros fill up the last vector of each row.
Right pack_panels(const Matrix& from, int64_t rows, int64_t columns, float* to);

// The values at which the sums of these columns start: the bias, or zeros.
void pack_bias(const GemmArgs& args, int64_t column, int64_t columns, float* to);

}  // namespace wick::kernels::WICK_ISA
