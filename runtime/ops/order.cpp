// Works out the order of a result's dimensions from the strides of its operands.
#include "runtime/ops/order.h"

#include <algorithm>

#include "runtime/ops/map.h"

namespace wick {
namespace {

// The operand's stride along dimension d of `shape`, or 0 where it is broadcast.
int64_t stride_along(const Layout& operand, const Shape& shape, size_t d) {
  const size_t added = shape.size() - operand.sizes.size();
  return d < added || operand.sizes[d - added] != shape[d] ? 0 : operand.strides[d - added];
}

// Positive if dimension `a` belongs further out than `b`, negative if further in, and 0 if no operand tells.
int compare_dims(const Shape& shape, Operands operands, size_t a, size_t b) {
  for (const Operand& operand : operands) {
    if (operand.tensor() == nullptr) continue;
    const Layout& layout = operand.tensor()->impl().layout;
    const int64_t first = stride_along(layout, shape, a);
    const int64_t second = stride_along(layout, shape, b);
    if (first == 0 || second == 0) continue;
    if (first != second) return first > second ? 1 : -1;
    if (shape[a] > shape[b]) return 1;
  }
  return 0;
}

// An insertion sort from row-major order. It steps over the dimensions of which nothing is known, so those stay put.
Shape ordered_strides(const Shape& shape, Operands operands) {
  size_t order[kMaxDims] = {};  // from the innermost on
  for (size_t i = 0; i < shape.size(); ++i) {
    order[i] = shape.size() - 1 - i;
    for (size_t at = i, before = i; before-- > 0;) {
      const int comparison = compare_dims(shape, operands, order[before], order[at]);
      if (comparison < 0) break;
      if (comparison > 0) std::swap(order[before], order[std::exchange(at, before)]);
    }
  }
  Shape strides = shape;
  int64_t stride = 1;
  for (size_t i = 0; i < shape.size(); ++i) {
    strides[order[i]] = stride;
    stride *= std::max<int64_t>(shape[order[i]], 1);
  }
  return strides;
}

bool has_strides(const Layout& layout, const Shape& strides) {
  for (size_t d = 0; d < strides.size(); ++d) {
    if (layout.sizes[d] > 1 && layout.strides[d] != strides[d]) return false;
  }
  return true;
}

}  // namespace

void take_order(const Tensor& fresh, Operands operands) {
  Layout& layout = fresh.impl().layout;
  if (layout.sizes.size() < 2) return;
  // The usual case, which small ops must not pay for.
  const Tensor* first = operands.begin()->tensor();
  if (first != nullptr && first->strides() == layout.strides && first->sizes() == layout.sizes) return;
  layout.strides = ordered_strides(layout.sizes, operands);
}

void take_strides(const Tensor& fresh, const Tensor& model) {
  if (model.is_sparse() || model.strides() == fresh.strides()) return;
  take_order(fresh, {model});
  if (model.dim() > 1 && is_laid_out_alike(fresh, model)) fresh.impl().layout.strides = model.strides();
}

bool is_laid_out_alike(const Tensor& a, const Tensor& b) { return has_strides(a.impl().layout, b.strides()); }

Tensor in_order_of(const Tensor& result, const Tensor& model) {
  if (has_strides(result.impl().layout, ordered_strides(model.sizes(), {model}))) return result;
  const Op op("clone", result);
  const Tensor y = empty_like(model, result.options());
  copy_values(op, y, result);
  return op.record_moved(y, {result}, [](const Tensor& dy) { return Grads{dy}; });
}

}  // namespace wick
