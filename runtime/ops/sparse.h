// What the dense ops need to hand a sparse tensor on.
#pragma once

#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {

// Dense ops reach these through the tensor and not by name, so a program that makes no sparse tensor links none of
// them.
struct SparseOps {
  Tensor (*copy)(const Tensor& sparse, const TensorOptions& options);
  Tensor (*scale)(const Tensor& sparse, Scalar factor);
  Tensor (*add)(const char* name, const Operand& a, const Operand& b, Scalar alpha);      // one or both are sparse
  void (*add_to)(const Op& op, const Tensor& dense, const Tensor& sparse, Scalar alpha);  // in place
  Tensor (*matmul)(const Tensor& sparse, const Tensor& dense);
};

// Where a sparse tensor's entries are. It never changes, so tensors share it.
struct SparsePattern {
  Tensor indices;  // int64 [sparse dimensions, entries], in range
  bool coalesced;
  const SparseOps& ops;
};

// The values [entries, dense sizes...] as they are stored, outside the graph.
Tensor stored_values(const Tensor& sparse);

inline const SparseOps& sparse_ops(const Tensor& sparse) { return sparse.impl().sparse->ops; }

}  // namespace wick
