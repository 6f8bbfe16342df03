// Chooses the scales and codes that stand for a matrix of floats. It is part of making files, and is for the CPU alone.
#pragma once

#include "kernels/context.h"
#include "wick/weight_type.h"

namespace wick::kernels {

// GPTQ's error feedback, in the form of a Cholesky factor. With a row's errors e taken in `order`, the loss is
//   the sum over k of weights[k] * (the sum over i <= k of factor[k][i] * e[i])^2,
// so each column is rounded so as to cancel what those before it have got wrong.
struct ErrorFeedback {
  const int64_t* order = nullptr;  // [columns], in which each block's columns stay together, and each group's
  const float* factor = nullptr;   // [columns, columns], lower triangular with ones on the diagonal
  const float* weights = nullptr;  // [columns]
};

struct RoundingArgs {
  Quantization format = kQ8_0;
  int64_t rows = 0;
  int64_t columns = 0;
  Input values;               // contiguous: float32 or, if `is_quick`, also 16-bit floats
  uint8_t* blocks = nullptr;  // as the rows of a file
  bool is_quick = false;      // for Q8_0 alone: no search, and each block's largest value becomes 127
  ErrorFeedback feedback;     // without it, the loss is the squared error
};

// Searches for the scales with the least loss. False if a value is not finite, or too large for a float16 scale.
[[nodiscard]] bool round_rows(const Context& context, const RoundingArgs& args);

}  // namespace wick::kernels
