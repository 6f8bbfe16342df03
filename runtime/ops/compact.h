// What the ops on compact matrices share with the layers and loaders above them.
#pragma once

#include "kernels/quantized/rounding.h"
#include "runtime/op.h"
#include "wick/compact.h"

namespace wick {

// Fails unless the matrix is as compact() makes one, frozen, and on the op's device.
void check_compact(const Op& op, const CompactMatrix& matrix);

// A matrix on the CPU whose values are not set.
CompactMatrix empty_compact(int64_t rows, int64_t columns, WeightType type);

// compact() for a block format, rounded as `how` says. Its sizes and pointers are filled in from the matrix.
CompactMatrix round_matrix(const Tensor& matrix, kernels::RoundingArgs how);

// Fills a quantized matrix on the CPU, or rows() of one, from the blocks of a file.
void fill_from_blocks(const CompactMatrix& matrix, const Tensor& blocks);

}  // namespace wick
