// Layer normalization.
#include "kernels/norm/layer_norm.h"
#include "runtime/op.h"
#include "wick/ops.h"

namespace wick {
namespace {

// A weight or bias as the kernel takes it. Its dtype may differ from the input's, unless one of them is float64.
Tensor checked_parameter(const Op& op, const Tensor& parameter, const Tensor& x, const Shape& shape) {
  if (!parameter.defined()) return {};
  op.check_floating(parameter);
  if (parameter.sizes() != shape) op.fail("expected a weight and bias of shape ", shape, ", got ", parameter.sizes());
  if (accumulator_dtype(parameter.dtype()) != accumulator_dtype(x.dtype())) {
    op.fail("the dtypes differ: ", x.dtype(), " and ", parameter.dtype());
  }
  return parameter.contiguous();
}

}  // namespace

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight, const Tensor& bias,
                  double eps) {
  const Op op("layer_norm", input, Precision::kFull);
  op.check_floating(input);
  const Shape& shape = normalized_shape;
  const size_t leading = input.sizes().size() - shape.size();
  if (shape.empty() || shape.size() > input.sizes().size() || input.sizes().slice(leading) != shape) {
    op.fail("the input ", input.sizes(), " does not end in the normalized shape ", shape);
  }
  const Tensor x = input.contiguous();
  const Tensor w = checked_parameter(op, weight, x, shape);
  const Tensor b = checked_parameter(op, bias, x, shape);
  const int64_t rows = x.sizes().slice(0, leading).numel();
  const int64_t size = shape.numel();

  const Tensor y = op.empty(x.sizes(), op.dtype(x));
  const Tensor statistics = op.empty({rows, 2}, accumulator_dtype(x.dtype()));
  op.run(kernels::layer_norm,
         {rows, size, wick::input(x), wick::input(w), wick::input(b), eps, output(y), output(statistics)});

  return op.record(y, {x, w, b}, [=, x = Saved(x), w = Saved(w)](const Tensor& dy, const Node& node) {
    op.refuse_second_derivative();
    const Tensor dx = node.needs(0) ? empty_like(*x) : Tensor();
    const Tensor d_both = node.needs(1) || node.needs(2) ? op.empty({2, size}, statistics.dtype()) : Tensor();
    op.run(kernels::layer_norm_backward, {rows, size, wick::input(*x), wick::input(*w), wick::input(statistics),
                                          wick::input(dy.contiguous()), output(dx), output(d_both)});
    return d_both.defined() ? Grads{dx, d_both[0].view(shape), d_both[1].view(shape)} : Grads{dx};
  });
}

}  // namespace wick
