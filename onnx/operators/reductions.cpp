// Reductions over axes, the positions of extremes, and running totals.
#include <cmath>

#include "onnx/fusions/fusions.h"
#include "onnx/operators/numbers.h"
#include "runtime/ops/rare.h"

namespace wick::onnx {
namespace {

// It gets no empty tensor, and keeps the axes with size 1.
using Reduce = Tensor (*)(const Tensor& x, const Shape& axes);

Tensor total(const Tensor& x, const Shape& axes) { return sum(x, axes, true); }
Tensor largest(const Tensor& x, const Shape& axes) { return amax(x, axes, true); }
Tensor smallest(const Tensor& x, const Shape& axes) { return amin(x, axes, true); }
Tensor total_of_sizes(const Tensor& x, const Shape& axes) { return total(abs(x), axes); }
Tensor total_of_squares(const Tensor& x, const Shape& axes) { return total(square(widened(x)), axes); }
Tensor length(const Tensor& x, const Shape& axes) { return norm(as_real(x), 2, axes, true); }
Tensor log_of_total(const Tensor& x, const Shape& axes) { return log(total(as_real(x), axes)); }
Tensor log_of_exponentials(const Tensor& x, const Shape& axes) { return logsumexp(as_real(x), axes, true); }

Tensor average(const Tensor& x, const Shape& axes) {
  if (x.is_floating_point()) return mean(x, axes, true);
  const Tensor sums = total(x, axes);
  return truncated_quotient(sums, sums.new_full({}, x.numel() / sums.numel()));
}

Tensor product(const Tensor& x, const Shape& axes) {
  Tensor y = widened(x);
  for (const int64_t axis : axes) y = prod(y, axis, true);
  return y;
}

// For integers and bools, an infinity becomes the end of their range and NaN becomes 0.
Scalar nearest_in(DType dtype, double value) {
  if (is_floating_point(dtype) || std::isfinite(value)) return value;
  return value > 0 ? highest(dtype) : value < 0 ? lowest(dtype) : 0;
}

Shape shape_after(Shape shape, const Shape& axes, bool keeps) {
  for (size_t i = axes.size(); i-- > 0;) {
    shape[axes[i]] = 1;
    if (!keeps) shape.erase(axes[i]);
  }
  return shape;
}

// `of_nothing` is the result for an empty set of values. The axes are an attribute until the opset `input_since`.
Run reduction(Setup& node, Reduce reduce, double of_nothing, int64_t input_since = 18) {
  const bool is_input = node.opset() >= input_since;
  if (!is_input && node.has_input(1)) node.refuse("of opset ", node.opset(), " with its axes as an input");
  return [=, fixed = is_input ? std::vector<int64_t>() : node.integers("axes"), keeps = node.flag("keepdims", true),
          none_is_none = is_input && node.flag("noop_with_empty_axes")](Call& c) {
    const Tensor x = c[0];
    const std::vector<int64_t> listed = is_input ? c.integers(1) : fixed;
    const Shape axes = listed.empty() && none_is_none ? Shape() : axes_or_all(listed, x.dim());
    const Shape shape = shape_after(x.sizes(), axes, keeps);
    if (x.numel() == 0) return c.set(x.new_full(shape, nearest_in(x.dtype(), of_nothing)));
    // With no axes each element is a set of its own, which is still squared or has its logarithm taken.
    const Tensor y = axes.empty() ? reduce(x.reshape({-1, 1}), 1) : reduce(x, axes);
    c.set(typed_like(y, x).reshape(shape));
  };
}

Run prepare_mean(Setup& node) { return reduction(node, average, NAN); }

template <Tensor (*Find)(const Tensor&, strict::OptionalInt, strict::Bool)>
Run prepare_position(Setup& node) {
  return [given = node.integer("axis", 0), keeps = node.flag("keepdims", true),
          last = node.flag("select_last_index")](Call& c) {
    const Tensor x = c[0].detach();
    const int64_t axis = axis_in(given, x.dim());
    const Shape shape = shape_after(x.sizes(), axis, keeps);
    if (shape.numel() == 0) return c.set(x.new_empty(shape, kInt64));
    c.set(last ? x.size(axis) - 1 - Find(flip(x, axis), axis, keeps) : Find(x, axis, keeps));
  };
}

// Hillis and Steele's scan: after each round, a place has combined twice as many of those before it.
Tensor scan(Tensor x, int64_t axis, Tensor (*combine)(const Tensor&, const Tensor&)) {
  const int64_t size = x.size(axis);
  for (int64_t step = 1; step < size; step *= 2) {
    x = cat({x.slice(axis, 0, step), combine(x.slice(axis, 0, size - step), x.slice(axis, step))}, axis);
  }
  return x;
}

Tensor running_product(const Tensor& x, int64_t axis) {
  return scan(widened(x), axis, [](const Tensor& a, const Tensor& b) { return a * b; });
}

template <Tensor (*Accumulate)(const Tensor&, int64_t), int kIdentity>
Run prepare_running(Setup& node) {
  return [exclusive = node.flag("exclusive"), reverse = node.flag("reverse")](Call& c) {
    const std::vector<int64_t> axes = c.integers(1);
    if (axes.size() != 1) stop("it takes one axis, not ", axes.size());
    const int64_t axis = axis_in(axes[0], c[0].dim());
    if (c[0].numel() == 0) return c.set(c[0]);
    Tensor x = reverse ? flip(c[0], axis) : c[0];
    if (exclusive) x = cat({full_like(x.slice(axis, 0, 1), kIdentity), x.slice(axis, 0, -1)}, axis);
    const Tensor y = typed_like(Accumulate(x, axis), x);
    c.set(reverse ? flip(y, axis) : y);
  };
}

Tensor log_add_exp(const Tensor& a, const Tensor& b) {
  return logsumexp(stack({a.flatten(), b.flatten()}), 0).view(a.sizes());
}

Run prepare_log_cum_sum_exp(Setup& node) {
  return [given = node.integer("axis", 0)](Call& c) {
    const int64_t axis = axis_in(given, c[0].dim());
    c.set(c[0].numel() == 0 ? c[0] : typed_like(scan(as_real(c[0]), axis, log_add_exp), c[0]));
  };
}

}  // namespace

#define WICK_ONNX_REDUCTION(name, ...) \
  WICK_ONNX_OPERATOR(name, 1, {1, 2}, [](Setup& node) { return reduction(node, __VA_ARGS__); })

WICK_ONNX_REDUCTION(ReduceSum, total, 0, 13);
WICK_ONNX_OPERATOR(ReduceMean, 1, {1, 2}, prepare_mean, fuse_norm);
WICK_ONNX_REDUCTION(ReduceProd, product, 1);
WICK_ONNX_REDUCTION(ReduceMax, largest, -HUGE_VAL);
WICK_ONNX_REDUCTION(ReduceMin, smallest, HUGE_VAL);
WICK_ONNX_REDUCTION(ReduceL1, total_of_sizes, 0);
WICK_ONNX_REDUCTION(ReduceL2, length, 0);
WICK_ONNX_REDUCTION(ReduceSumSquare, total_of_squares, 0);
WICK_ONNX_REDUCTION(ReduceLogSum, log_of_total, -HUGE_VAL);
WICK_ONNX_REDUCTION(ReduceLogSumExp, log_of_exponentials, -HUGE_VAL);

WICK_ONNX_OPERATOR(ArgMax, 1, {1}, prepare_position<argmax>);
WICK_ONNX_OPERATOR(ArgMin, 1, {1}, prepare_position<argmin>);

WICK_ONNX_OPERATOR(CumSum, 11, {2}, prepare_running<cumsum, 0>);
WICK_ONNX_OPERATOR(CumProd, 26, {2}, prepare_running<running_product, 1>);
WICK_ONNX_OPERATOR(LogCumSumExp, 29, {1}, prepare_log_cum_sum_exp);

}  // namespace wick::onnx
