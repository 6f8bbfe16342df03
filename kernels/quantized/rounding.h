// Chooses the scales and codes that stand for a matrix of floats. It is part of making files, and is for the CPU alone.
#pragma once

#include "kernels/context.h"
#include "wick/weight_type.h"

namespace wick::kernels {

// Writes contiguous rows as the blocks of a file. False if a value is not finite, or too large for a float16 scale.
[[nodiscard]] bool round_rows(const Context& context, Quantization format, int64_t rows, int64_t columns,
                              const float* values, uint8_t* blocks);

}  // namespace wick::kernels
