// Sparse tensors. Three ops have gradients of their own: making one from values, reading its values, and coalescing.
// The others are dense ops on the values.
#include "runtime/ops/sparse.h"

#include <algorithm>
#include <bit>

#include "runtime/autograd/views.h"
#include "runtime/ops/index.h"
#include "runtime/ops/map.h"
#include "runtime/ops/places.h"
#include "runtime/ops/sparse_product.h"

namespace wick {
namespace {

using Pattern = std::shared_ptr<const SparsePattern>;

Pattern make_pattern(Tensor indices, bool coalesced);

const Pattern& pattern_of(const char* where, const Tensor& x) {
  if (!x.is_sparse()) fail(where, "expected a sparse tensor; use to_sparse()");
  return x.impl().sparse;
}

// The shape with `count` in place of its first `sparse_dim` sizes.
Shape as_rows(const Shape& shape, int64_t sparse_dim, int64_t count) {
  Shape rows = shape.slice(sparse_dim);
  rows.insert(0, count);
  return rows;
}

// The row-major position of each entry among the sparse dimensions.
Tensor positions(const Tensor& indices, const Shape& shape) {
  Tensor flat = zeros(indices.size(1), indices.options());
  for (int64_t d = 0; d < indices.size(0); ++d) flat = flat * shape[d] + indices[d];
  return flat;
}

// The entries' places in a dense tensor of the same shape.
Places places_of(const SparsePattern& pattern) { return {0, pattern.indices.size(1), pattern.indices.unbind()}; }

// For each wanted position, its index in the ascending `sorted`, or the length of that if it is missing.
Tensor find_sorted(const Tensor& sorted, const Tensor& wanted) {
  const int64_t size = sorted.numel();
  Tensor found = zeros_like(wanted);
  if (size == 0) return found;
  // One binary search for all of them at once.
  for (auto step = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))); step > 0; step /= 2) {
    const Tensor further = minimum(found + step, size - 1);
    found = where(index_select(sorted, 0, further) <= wanted, further, found);
  }
  return where(index_select(sorted, 0, found) == wanted, found, size);
}

// The values that a dense or sparse tensor has at the pattern's places.
Tensor values_at(const Tensor& x, const SparsePattern& pattern) {
  const int64_t sparse_dim = pattern.indices.size(0);
  if (!x.is_sparse() || x.impl().sparse->indices.size(0) != sparse_dim) {
    return pick_slices(Op("index", x.device()), x.to_dense(), places_of(pattern));
  }
  const Tensor wanted = positions(pattern.indices, x.sizes());
  const Tensor merged = x.coalesce();
  const Tensor table = cat({merged.values(), zeros(as_rows(x.sizes(), sparse_dim, 1), x.options())});
  return index_select(table, 0, find_sorted(positions(merged.indices(), x.sizes()), wanted));
}

Tensor make_sparse(const Pattern& pattern, const Tensor& values, const Shape& shape) {
  const Op op("sparse_coo_tensor", values);
  const Tensor own = values.detach().clone(MemoryFormat::Contiguous);
  return op.record(make_tensor({own.impl().storage, {shape}, own.dtype(), pattern}), {values},
                   [pattern](const Tensor& dy) { return Grads{values_at(dy, *pattern)}; });
}

// Records `y` as another form of the same numbers, or a multiple of them.
Tensor record_as(const char* name, const Tensor& y, const Tensor& x, Scalar factor = 1) {
  return Op(name, x.device()).record(y, {x}, [factor](const Tensor& dy) {
    return Grads{factor.to<double>() == 1 ? dy : dy * factor};
  });
}

}  // namespace

Tensor stored_values(const Tensor& sparse) {
  const Tensor& indices = sparse.impl().sparse->indices;
  const Shape sizes = as_rows(sparse.sizes(), indices.size(0), indices.size(1));
  return make_tensor({sparse.impl().storage, Layout::contiguous(sizes), sparse.dtype()});
}

Tensor sparse_coo_tensor(const Tensor& indices, const Tensor& values, const Shape& shape) {
  const Op op("sparse_coo_tensor", values);
  op.check(indices);
  if (std::any_of(shape.begin(), shape.end(), [](int64_t size) { return size < 0; })) {
    op.fail("a size is negative: ", shape);
  }
  Layout::contiguous(shape);  // fails if the places cannot be counted
  if (indices.dim() != 2 || indices.size(0) > static_cast<int64_t>(shape.size()) ||
      values.sizes() != as_rows(shape, indices.size(0), indices.size(1))) {
    op.fail("the indices ", indices.sizes(), " and the values ", values.sizes(), " do not fit the shape ", shape);
  }
  for (int64_t d = 0; d < indices.size(0); ++d) checked_indices(op, indices[d], shape[d]);
  return make_sparse(make_pattern(indices.to(kInt64).clone(MemoryFormat::Contiguous), false), values, shape);
}

// As in PyTorch, the whole gradient goes back, also to the zeros that were left out.
Tensor Tensor::to_sparse(std::optional<int64_t> sparse_dim) const {
  if (is_sparse() && sparse_dim.value_or(impl_->sparse->indices.size(0)) == impl_->sparse->indices.size(0))
    return *this;
  const Op op("to_sparse", *this);
  const int64_t kept = sparse_dim.value_or(dim());
  if (kept < std::min<int64_t>(dim(), 1) || kept > dim()) op.fail(sizes(), " cannot have ", kept, " sparse dimensions");
  Shape blocks;
  for (int64_t d = kept; d < dim(); ++d) blocks.push_back(d);
  const Tensor places = wick::nonzero(blocks.empty() ? detach() : detach().any(blocks));
  const Pattern pattern = make_pattern(places.t().contiguous(), true);
  return op.record(make_sparse(pattern, values_at(detach(), *pattern), sizes()), {*this},
                   [](const Tensor& dy) { return Grads{dy.to_dense()}; });
}

Tensor Tensor::to_dense() const {
  if (!is_sparse()) return *this;
  const Tensor merged = coalesce();
  const Op op("to_dense", device());
  return add_slices(op, zeros(sizes(), options()), {}, places_of(*merged.impl().sparse), merged.values());
}

Tensor Tensor::coalesce() const {
  const Pattern& pattern = pattern_of("coalesce", *this);
  if (pattern->coalesced) return *this;
  const auto [sorted, order] = wick::sort(positions(pattern->indices, sizes()));
  const Tensor is_first = sorted != pad(sorted, {1, -1}, "constant", -1);
  const Tensor firsts = order.masked_select(is_first);
  const Tensor values = stored_values(*this).index_select(0, order);
  const Tensor sums = add_slices(Op("coalesce", values), zeros(as_rows(values.sizes(), 1, firsts.numel()), options()),
                                 {}, {0, order.sizes(), {is_first.cumsum(0) - 1}}, values);
  const Tensor merged = make_sparse(make_pattern(pattern->indices.index_select(1, firsts), true), sums, sizes());
  return record_as("coalesce", merged, *this);
}

bool Tensor::is_coalesced() const { return pattern_of("is_coalesced", *this)->coalesced; }

int64_t Tensor::nnz() const { return pattern_of("nnz", *this)->indices.size(1); }

// A copy, since kernels rely on the indices being in range.
Tensor Tensor::indices() const {
  if (!pattern_of("indices", *this)->coalesced) fail("indices", "the tensor is not coalesced; call coalesce() first");
  return impl_->sparse->indices.clone();
}

Tensor Tensor::values() const {
  const Pattern& pattern = pattern_of("values", *this);
  if (!pattern->coalesced) fail("values", "the tensor is not coalesced; call coalesce() first");
  const Tensor shared = stored_values(*this);
  shared.impl().untracked_view = true;  // a write to it cannot become part of this tensor's history
  return Op("values", shared).record_moved(shared, {*this}, [pattern, shape = sizes()](const Tensor& dy) {
    return Grads{make_sparse(pattern, dy, shape)};
  });
}

namespace {

Tensor copy_sparse(const Tensor& sparse, const TensorOptions& options) {
  const SparsePattern& pattern = *sparse.impl().sparse;
  const Pattern moved = make_pattern(pattern.indices.to(options.device()), pattern.coalesced);
  return record_as("to", make_sparse(moved, stored_values(sparse).to(options), sparse.sizes()), sparse);
}

Tensor scale_sparse(const Tensor& sparse, Scalar factor) {
  if (sparse.dtype() == kBool) fail("mul", "sparse arithmetic takes numbers, not bool");
  const Tensor y = make_sparse(sparse.impl().sparse, stored_values(sparse) * factor, sparse.sizes());
  return record_as("mul", y, sparse, factor);
}

Tensor add_sparse(const char* name, const Operand& a, const Operand& b, Scalar alpha) {
  if (a.tensor() == nullptr || b.tensor() == nullptr) fail(name, "a number would fill a sparse tensor; use to_dense()");
  const Tensor& x = *a.tensor();
  const Tensor& y = *b.tensor();
  if (x.dtype() == kBool || y.dtype() == kBool) fail(name, "sparse arithmetic takes numbers, not bool");
  if (x.sizes() != y.sizes()) fail(name, "sparse tensors do not broadcast: ", x.sizes(), " and ", y.sizes());
  if (!x.is_sparse() || !y.is_sparse()) return add(x.to_dense(), y.to_dense(), alpha).contiguous();

  const Tensor& x_indices = x.impl().sparse->indices;
  const Tensor& y_indices = y.impl().sparse->indices;
  if (x_indices.size(0) != y_indices.size(0)) {
    fail(name, "the numbers of sparse dimensions differ: ", x_indices.size(0), " and ", y_indices.size(0));
  }
  const Tensor values = cat({stored_values(x), stored_values(y) * alpha}).to(promote_types(x.dtype(), y.dtype()));
  const Tensor total = make_sparse(make_pattern(cat({x_indices, y_indices}, 1), false), values, x.sizes()).coalesce();
  return Op(name, x.device()).record(total, {x, y}, [alpha](const Tensor& dy) { return Grads{dy, dy * alpha}; });
}

void add_sparse_to(const Op& op, const Tensor& dense, const Tensor& sparse, Scalar alpha) {
  if (sparse.sizes() != dense.sizes())
    op.fail("sparse tensors do not broadcast: ", dense.sizes(), " and ", sparse.sizes());
  if (alpha.isFloatingPoint() && !dense.is_floating_point()) op.fail("integer tensors need an integer alpha");
  const Tensor merged = sparse.coalesce();
  const Tensor values = merged.values();
  op.check(values);
  const DType wide = dense.is_floating_point() ? accumulator_dtype(result_dtype(dense, values)) : kInt64;
  write_in_place(op, add_slices, dense, places_of(*merged.impl().sparse), values.to(wide) * alpha);
}

Tensor matmul_sparse(const Tensor& sparse, const Tensor& dense) {
  const Op op("matmul", dense, Precision::kLow);
  if (sparse.dim() != 2 || sparse.impl().sparse->indices.size(0) != 2 || dense.dim() < 1 || dense.dim() > 2) {
    op.fail("expected a matrix that is sparse in both dimensions, and a dense matrix or vector: ", sparse.sizes(),
            " and ", dense.sizes());
  }
  if (sparse.size(1) != dense.size(0)) op.fail("inner sizes differ: ", sparse.sizes(), " and ", dense.sizes());
  if (op.dtype(sparse) != op.dtype(dense)) op.fail("the dtypes differ: ", sparse.dtype(), " and ", dense.dtype());
  const Tensor merged = sparse.coalesce();
  const Tensor& places = merged.impl().sparse->indices;
  const Tensor matrix = op.widen(dense.dim() == 2 ? dense : dense.unsqueeze(1));
  const Tensor y = sparse_product(op, places[0], places[1], op.widen(merged.values()), matrix, sparse.size(0));
  return as_new_tensor((dense.dim() == 2 ? y : y.squeeze(1)).to(op.dtype(dense)));
}

Pattern make_pattern(Tensor indices, bool coalesced) {
  static constexpr SparseOps kOps = {copy_sparse, scale_sparse, add_sparse, add_sparse_to, matmul_sparse};
  coalesced = coalesced || indices.size(1) < 2;
  return std::make_shared<SparsePattern>(SparsePattern{std::move(indices), coalesced, kOps});
}

}  // namespace
}  // namespace wick
