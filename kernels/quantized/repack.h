// Moves quantized rows between the order of a file and that of a matrix's panels. It is part of reading and writing
// files, and so is for the CPU alone.
#pragma once

#include "kernels/context.h"
#include "wick/weight_type.h"

namespace wick::kernels {

// Fills whole panels, the last one up with zeros.
void rows_to_panels(const Context& context, Quantization format, int64_t rows, int64_t columns, const uint8_t* from,
                    uint8_t* panels);
void panels_to_rows(const Context& context, Quantization format, int64_t rows, int64_t columns, const uint8_t* panels,
                    uint8_t* to);

}  // namespace wick::kernels
