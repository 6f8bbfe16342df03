// Determinants, by Gaussian elimination with partial pivoting on a whole batch at once.
#include "onnx/operators/numbers.h"

namespace wick::onnx {
namespace {

Tensor determinant(const Tensor& x) {
  if (x.dim() < 2 || x.size(-1) != x.size(-2)) stop("the input must be square matrices, not ", x.sizes());
  const Shape batch = x.sizes().slice(0, x.dim() - 2);
  if (x.numel() == 0) return x.new_ones(batch);
  Tensor a = x.reshape({-1, x.size(-1), x.size(-1)});
  Tensor result = a.new_ones({a.size(0), 1, 1});
  // Each round takes off the first row and column.
  for (int64_t size = x.size(-1); size > 0; --size) {
    const Tensor best = argmax(abs(a.detach().slice(2, 0, 1)), 1, true);
    const Tensor top = gather(a, 1, best.expand({-1, 1, size}));
    const Tensor pivot = top.slice(2, 0, 1);
    result = result * where(best == 0, pivot, -pivot);
    const Tensor is_swapped = arange(1, size, best.options()).unsqueeze(1) == best;
    const Tensor rest = where(is_swapped, a.slice(1, 0, 1), a.slice(1, 1));
    a = rest.slice(2, 1) - rest.slice(2, 0, 1) / where(pivot == 0, 1, pivot) * top.slice(2, 1);
  }
  return result.reshape(batch);
}

}  // namespace

WICK_ONNX_OPERATOR(Det, 11, {1}, WICK_ONNX_FORMULA(in_reals(c[0], determinant)));

}  // namespace wick::onnx
