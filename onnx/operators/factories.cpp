// Operators that make a tensor from its sizes and a few numbers.

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

Run prepare_constant_of_shape(Setup& node) {
  const Tensor value = node.has("value") ? node.tensor("value") : zeros(1);
  if (value.numel() != 1) node.refuse("with a value of the shape ", value.sizes());
  return [number = value.item(), dtype = value.dtype()](Call& c) {
    c.set(repeated(full({}, number, dtype), c.integers(0)));
  };
}

// Each value is start + i delta in 64 bits, and so at least as exact as any stash_type.
Run prepare_range(Setup& node) {
  node.dtype("stash_type", kFloat32);
  return [](Call& c) {
    const Scalar start = c.number(0), limit = c.number(1), delta = c.number(2);
    const DType dtype = c.value(0).tensor.dtype();
    const auto from = start.to<double>(), to = limit.to<double>(), step = delta.to<double>();
    if (step == 0) stop("delta is 0");
    const bool is_empty = start.isFloatingPoint() || limit.isFloatingPoint()
                              ? (step > 0 ? to <= from : to >= from)
                              : (step > 0 ? limit.toLong() <= start.toLong() : limit.toLong() >= start.toLong());
    c.set(is_empty ? empty(0, dtype) : arange(start, limit, delta, dtype));
  };
}

Run prepare_eye_like(Setup& node) {
  return [k = node.integer("k", 0), dtype = dtype_if_given(node)](Call& c) {
    const Tensor x = c[0];
    check_rank("the input", x, 2);
    const Tensor rows = arange(x.size(0), x.device()).unsqueeze(1);
    c.set((arange(x.size(1), x.device()) - rows == k).to(dtype.value_or(x.dtype())));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(ConstantOfShape, 9, {1}, prepare_constant_of_shape);
WICK_ONNX_OPERATOR(EyeLike, 9, {1}, prepare_eye_like);
WICK_ONNX_OPERATOR(Range, 11, {3}, prepare_range);

}  // namespace wick::onnx
