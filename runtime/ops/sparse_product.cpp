// Sparse times dense, and its gradient: a dense product that is computed at the entries alone. Both take the entries in
// batches, since each needs a whole row while it is worked on.
#include "runtime/ops/sparse_product.h"

#include <algorithm>

#include "runtime/ops/places.h"
#include "wick/ops.h"

namespace wick {
namespace {

// How many entries have rows that take as much room as the two dense matrices do.
int64_t batch_size(const Tensor& a, const Tensor& b) {
  return std::max<int64_t>(a.size(0) + b.size(0), kernels::rows_per_task(a.size(1)));
}

Places rows_of_batch(const Tensor& indices, int64_t start, int64_t size) {
  const Tensor some = indices.slice(0, start, start + size);
  return {0, some.sizes(), {some}};
}

// For each entry e, the dot product of row rows[e] of `a` and row columns[e] of `b`.
Tensor sampled_product(const Op& op, const Tensor& rows, const Tensor& columns, const Tensor& a, const Tensor& b) {
  const Tensor y = op.empty(rows.sizes(), a.dtype());
  for (int64_t start = 0, size = batch_size(a, b); start < rows.numel(); start += size) {
    const Tensor terms = pick_slices(op, a.detach(), rows_of_batch(rows, start, size));
    terms.mul_(pick_slices(op, b.detach(), rows_of_batch(columns, start, size)));
    y.slice(0, start, start + size).copy_(sum(terms, 1));
  }
  return op.record(y, {a, b}, [=, a = Saved(a), b = Saved(b)](const Tensor& dy) {
    return Grads{sparse_product(op, rows, columns, dy, *b, (*a).size(0)),
                 sparse_product(op, columns, rows, dy, *a, (*b).size(0))};
  });
}

}  // namespace

Tensor sparse_product(const Op& op, const Tensor& rows, const Tensor& columns, const Tensor& values,
                      const Tensor& dense, int64_t height) {
  const Tensor y = zeros({height, dense.size(1)}, dense.options());
  for (int64_t start = 0, size = batch_size(y, dense); start < rows.numel(); start += size) {
    const Tensor terms = pick_slices(op, dense.detach(), rows_of_batch(columns, start, size));
    terms.mul_(values.detach().slice(0, start, start + size).unsqueeze(1));
    add_slices(op, y, {}, rows_of_batch(rows, start, size), terms);
  }
  const auto backward = [=, values = Saved(values, dense.requires_grad()),
                         dense = Saved(dense, values.requires_grad())](const Tensor& dy, const Node& node) {
    return Grads{node.needs(0) ? sampled_product(op, rows, columns, dy, *dense) : Tensor(),
                 node.needs(1) ? sparse_product(op, columns, rows, *values, dy, node.inputs[1].sizes[0]) : Tensor()};
  };
  return op.record(y, {values, dense}, backward);
}

}  // namespace wick
