// The elementwise ops that only ONNX needs, each with its gradient.
#include "runtime/ops/rare.h"

#include "kernels/elementwise/rare.h"
#include "runtime/ops/map.h"

namespace wick {
namespace {

namespace k = kernels::map;

Tensor map_integers(const kernels::MapKernel& kernel, const Tensor& a, const Tensor& b) {
  const Op op(kernel.name, a);
  op.check(b);
  if (a.is_floating_point() || b.is_floating_point()) {
    op.fail("expected integers, got ", a.dtype(), " and ", b.dtype());
  }
  return map(op, kernel, a.dtype(), {a, b});
}

Tensor divide_integers(const kernels::MapKernel& kernel, const Tensor& a, const Tensor& b) {
  const Tensor result = map_integers(kernel, a, b);
  if (result.numel() > 0 && any(b == 0).item<bool>()) fail(kernel.name, "an integer is divided by zero");
  return result;
}

}  // namespace

Tensor atan(const Tensor& input) {
  const Op op("atan", input);
  return op.record(map(op, k::atan, floating_dtype(input.dtype()), {input}), {input},
                   [op, x = Saved(input)](const Tensor& dy) { return Grads{dy / (1 + square(op.widen(*x)))}; });
}

Tensor truncated_quotient(const Tensor& a, const Tensor& b) { return divide_integers(k::quotient, a, b); }

Tensor truncated_remainder(const Tensor& a, const Tensor& b) {
  if (!a.is_floating_point()) return divide_integers(k::remainder, a, b);
  const Op op("fmod", a);
  const Tensor y = map(op, k::fmod, result_dtype(a, b), {a, b});
  return op.record(y, {a, b}, [x = Saved(a), z = Saved(b), y = Saved::output(y)](const Tensor& dy, const Node& node) {
    return Grads{dy, node.needs(1) ? dy * round((*y - *x) / *z) : Tensor()};
  });
}

Tensor integer_power(const Tensor& base, const Tensor& exponent) {
  return map_integers(k::integer_power, base, exponent);
}

Tensor bitwise_and(const Tensor& a, const Tensor& b) { return map_integers(k::bit_and, a, b); }
Tensor bitwise_or(const Tensor& a, const Tensor& b) { return map_integers(k::bit_or, a, b); }
Tensor bitwise_xor(const Tensor& a, const Tensor& b) { return map_integers(k::bit_xor, a, b); }
Tensor shift_left(const Tensor& a, const Tensor& count) { return map_integers(k::shift_left, a, count); }
Tensor shift_right(const Tensor& a, const Tensor& count) { return map_integers(k::shift_right, a, count); }

Tensor bit_cast(const Tensor& input, DType dtype) {
  const Op op("bit_cast", input);
  if (input.element_size() != element_size(dtype)) op.fail(input.dtype(), " and ", dtype, " differ in size");
  if (dtype == kBool) return input.to(kBool);  // whose byte must be 0 or 1
  return map(op, k::copy, dtype, {input});
}

// At a bound the input gets no gradient, as in clamp(): it goes to the bound.
Tensor clamp_between(const Tensor& input, const Tensor& low, const Tensor& high) {
  const Op op("clamp", input);
  const auto backward = [x = Saved(input), a = Saved(low), b = Saved(high)](const Tensor& dy, const Node& node) {
    return Grads{node.needs(0) ? where(*x < *b, where(*x > *a, dy, 0), 0) : Tensor(),
                 node.needs(1) ? where(logical_and(*x <= *a, *a < *b), dy, 0) : Tensor(),
                 node.needs(2) ? where(maximum(*x, *a) >= *b, dy, 0) : Tensor()};
  };
  return op.record(map(op, k::clamp, input.dtype(), {input, low, high}), {input, low, high}, backward);
}

Tensor leaky_relu_by(const Tensor& input, const Tensor& slopes) {
  const Op op("prelu", input);
  op.check_floating(input);
  const auto backward = [x = Saved(input), s = Saved(slopes)](const Tensor& dy, const Node& node) {
    const Tensor positive = *x > 0;
    return Grads{node.needs(0) ? where(positive, dy, dy * *s) : Tensor(),
                 node.needs(1) ? where(positive, 0, dy * *x) : Tensor()};
  };
  return op.record(map(op, k::leak, input.dtype(), {input, input, slopes}), {input, slopes}, backward);
}

}  // namespace wick
