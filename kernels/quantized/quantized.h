// The kernels over a quantized matrix, which lies in memory as panel.h says.
#pragma once

#include "kernels/gemm/gemm.h"
#include "wick/weight_type.h"

namespace wick::kernels {

// The bytes of one panel of a matrix. Its last panel is filled up with rows of zeros.
int64_t panel_bytes(Quantization format, int64_t columns);

// A matrix product whose b is the transpose of a quantized matrix [n, k], as in a linear layer. Each 32 values in a row
// of `a` are first rounded to 8 bits, with their largest as 127, so that a block's products are integers. Where an
// outlier leaves most of them under one level, they get 8 bits more, as variants.h says. If one of them is not finite,
// that row of c is NaN. A row's result does not depend on the other rows.
struct QuantizedGemmArgs {
  // The batch is 1, `a` has adjacent columns, b.values points to the panels, and nothing is float64.
  GemmArgs product;
  Quantization format = kQ8_0;
};

extern const Kernel<QuantizedGemmArgs> quantized_gemm;

// The values that some rows of a quantized matrix stand for.
struct DequantizeArgs {
  Quantization format = kQ8_0;
  const uint8_t* panels = nullptr;
  int64_t columns = 0;
  int64_t count = 0;              // of the rows to give
  const int64_t* rows = nullptr;  // which those are, or null for the first ones
  Output values;                  // [count, columns], contiguous
};

extern const Kernel<DequantizeArgs> dequantize;

}  // namespace wick::kernels
