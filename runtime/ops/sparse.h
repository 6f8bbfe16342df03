// What the dense ops need to hand a sparse tensor on.
#pragma once

#include "wick/ops.h"

namespace wick {

// Where a sparse tensor's entries are. It never changes, so tensors share it.
struct SparsePattern {
  Tensor indices;  // int64 [sparse dimensions, entries], in range
  bool coalesced = false;
};

// The values [entries, dense sizes...] as they are stored, outside the graph.
Tensor stored_values(const Tensor& sparse);

Tensor copy_sparse(const Tensor& sparse, const TensorOptions& options);
Tensor scale_sparse(const Tensor& sparse, Scalar factor);
// a + alpha * b, of which one or both are sparse.
Tensor add_sparse(const char* name, const Operand& a, const Operand& b, Scalar alpha);
Tensor matmul_sparse(const Tensor& sparse, const Tensor& dense);

}  // namespace wick
