// The methods that LibTorch's programs expect of a tensor beyond wick's ops, composed of those.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "runtime/autograd/views.h"
#include "runtime/ops/map.h"
#include "runtime/ops/places.h"

namespace wick {
namespace {

// Gives the tensor itself the layout of one of its views.
template <class View>
const Tensor& become_view(const char* name, const Tensor& x, const View& view_of) {
  const Op op(name, x);
  if (x.is_leaf() && should_record({&x, 1})) {
    op.fail("cannot change a leaf that requires a gradient outside a NoGradGuard");
  }
  const AutoGradMode mode(!x.is_leaf());  // the history must lead to the old shape, even with gradients off
  const Tensor view = view_of();
  if (view.requires_grad()) set_edge(x.impl(), gradient_edge(view));
  x.impl().layout = view.impl().layout;
  return x;
}

Tensor product(const char* name, const Tensor& a, int64_t a_dims, const Tensor& b, int64_t b_dims) {
  const Op op(name, a);
  op.check(b);
  if (a.dim() != a_dims || b.dim() != b_dims) {
    op.fail("expected ", a_dims, " and ", b_dims, " dimensions, got ", a.sizes(), " and ", b.sizes());
  }
  return matmul(a, b);
}

Tensor logarithm(const kernels::MapKernel& kernel, const Tensor& x, double log_of_base) {
  const Op op(kernel.name, x, Precision::kFull);
  return op.record(map(op, kernel, floating_dtype(op.dtype(x)), {x}), {x},
                   [saved = Saved(x), log_of_base](const Tensor& dy) { return Grads{dy / (*saved * log_of_base)}; });
}

// Python's division: the quotient rounds down, and the remainder has the divisor's sign. Neither has a history. They
// are computed in float64, which holds integers up to 2^53.
struct Division {
  Division(const Op& op, const Tensor& x, const Operand& y) {
    const DType dtype = result_dtype(x, y);
    divisor = y.tensor() != nullptr ? *y.tensor() : full({}, y.number(), promote_types(dtype, kInt32));
    op.check_operand(divisor);
    const Tensor a = x.detach().to(kFloat64);
    const Tensor b = divisor.detach().to(a.options());
    if (!is_floating_point(dtype)) {
      if (any(b == 0).item<bool>()) op.fail("an integer is divided by zero");
      if (any(maximum(abs(a), abs(b)) >= 0x1p53).item<bool>()) op.fail("integers from 2^53 on are not supported");
    }
    const Tensor rest = map(op, kernels::map::fmod, kFloat64, {a, b});  // which is exact, and has the sign of a
    const Tensor wraps = sign(rest) * sign(b) < 0;
    remainder = where(wraps, rest + b, rest).to(dtype);
    quotient = where(b == 0, a / b, round((a - rest) / b) - wraps.to(kFloat64)).to(dtype);
  }

  Tensor divisor;
  Tensor quotient;
  Tensor remainder;
};

}  // namespace

Tensor Tensor::to(const TensorOptions& options, bool non_blocking, bool copy) const {
  const Tensor result = to(options, non_blocking);
  return copy && result.is_same(*this) ? clone() : result;
}
Tensor Tensor::to(Device device, DType dtype, bool non_blocking, bool copy) const {
  return to(TensorOptions(device).dtype(dtype), non_blocking, copy);
}

Tensor Tensor::movedim(int64_t source, int64_t destination) const {
  const Op op("movedim", *this);
  const int64_t moved = op.dim(source, dim());
  Shape order;
  for (int64_t d = 0; d < dim(); ++d) {
    if (d != moved) order.push_back(d);
  }
  order.insert(op.dim(destination, dim()), moved);
  return permute(order);
}

Tensor Tensor::operator[](const Tensor& index) const {
  const Op op("operator[]", index);
  if (index.dim() != 0 || index.is_floating_point() || index.dtype() == kBool) {
    op.fail("expected one integer, got ", index.dtype(), " ", index.sizes(), "; use index({...}) for more");
  }
  return select(0, index.item<int64_t>());
}

const Tensor& Tensor::squeeze_() const {
  return become_view("squeeze_", *this, [&] { return squeeze(); });
}
const Tensor& Tensor::squeeze_(int64_t dim) const {
  return become_view("squeeze_", *this, [&] { return squeeze(dim); });
}
const Tensor& Tensor::unsqueeze_(int64_t dim) const {
  return become_view("unsqueeze_", *this, [&] { return unsqueeze(dim); });
}
const Tensor& Tensor::transpose_(int64_t dim0, int64_t dim1) const {
  return become_view("transpose_", *this, [&] { return transpose(dim0, dim1); });
}
const Tensor& Tensor::t_() const {
  return become_view("t_", *this, [&] { return t(); });
}

Tensor Tensor::repeat_interleave(int64_t repeats, std::optional<int64_t> dim) const {
  const Op op("repeat_interleave", *this);
  if (!dim) return flatten().repeat_interleave(repeats, 0);
  if (repeats < 0) op.fail("the count cannot be negative: ", repeats);
  const int64_t d = op.dim(*dim, this->dim());
  Shape shape = sizes();
  shape.insert(d + 1, repeats);
  return as_new_tensor(unsqueeze(d + 1).expand(shape).clone(MemoryFormat::Contiguous).flatten(d, d + 1));
}

Tensor Tensor::roll(const Shape& shifts, const Shape& dims) const {
  const Op op("roll", *this);
  if (dims.empty() && shifts.size() == 1) return as_new_tensor(flatten().roll(shifts, 0).view(sizes()));
  if (shifts.empty() || shifts.size() != dims.size()) op.fail("expected a shift for each of ", dims, ", got ", shifts);
  Tensor result = *this;
  for (size_t i = 0; i < dims.size(); ++i) {
    const int64_t d = op.dim(dims[i], dim());
    const int64_t cut = size(d) == 0 ? 0 : -(shifts[i] % size(d));
    result = cat({result.slice(d, cut), result.slice(d, 0, cut)}, d);
  }
  return result;
}

Tensor Tensor::diag(int64_t diagonal) const {
  const Op op("diag", *this);
  if (dim() != 1 && dim() != 2) op.fail("expected a vector or a matrix, got ", sizes());
  if (dim() == 2) {
    const int64_t offset = std::clamp(diagonal, -size(0), size(1));
    const int64_t count = offset >= 0 ? std::min(size(0), size(1) - offset) : std::min(size(0) + offset, size(1));
    const Tensor rows = arange(count, device()) + std::max<int64_t>(-offset, 0);
    return pick_slices(op, *this, {0, count, {rows, rows + offset}});
  }
  if (diagonal < -INT32_MAX || diagonal > INT32_MAX) op.fail("the result has too many elements");
  const int64_t side = size(0) + std::abs(diagonal);
  const Tensor rows = arange(size(0), device()) + std::max<int64_t>(-diagonal, 0);
  return copy_slices(op, new_zeros({side, side}), {}, {0, sizes(), {rows, rows + diagonal}}, *this);
}

Tensor Tensor::trace() const {
  if (dim() != 2) fail("trace", "expected a matrix, got ", sizes());
  return diag().sum();
}

Tensor Tensor::index_add(int64_t dim, const Tensor& index, const Tensor& source) const {
  return wick::index_add(*this, dim, index, source);
}
Tensor Tensor::index_copy(int64_t dim, const Tensor& index, const Tensor& source) const {
  return wick::index_copy(*this, dim, index, source);
}

Tensor Tensor::eq(const Operand& other) const { return *this == other; }
Tensor Tensor::ne(const Operand& other) const { return *this != other; }
Tensor Tensor::lt(const Operand& other) const { return *this < other; }
Tensor Tensor::le(const Operand& other) const { return *this <= other; }
Tensor Tensor::gt(const Operand& other) const { return *this > other; }
Tensor Tensor::ge(const Operand& other) const { return *this >= other; }
Tensor Tensor::logical_and(const Tensor& other) const { return wick::logical_and(*this, other); }
Tensor Tensor::logical_or(const Tensor& other) const { return wick::logical_or(*this, other); }
bool Tensor::equal(const Tensor& other) const { return wick::equal(*this, other); }
bool Tensor::allclose(const Tensor& other, double rtol, double atol) const {
  return wick::allclose(*this, other, rtol, atol);
}

Tensor Tensor::add(Scalar other) const { return *this + other; }
Tensor Tensor::sub(Scalar other) const { return *this - other; }
Tensor Tensor::mul(Scalar other) const { return *this * other; }
Tensor Tensor::div(Scalar other) const { return *this / other; }

// As in PyTorch, the gradients are 0 where the formulas would multiply 0 by infinity.
Tensor Tensor::pow(const Tensor& exponent) const {
  const Op op("pow", dim() == 0 && is_cpu() ? exponent : *this, Precision::kFull);
  op.check_operand(*this);
  op.check_operand(exponent);
  DType dtype = result_dtype(*this, exponent);
  if (!wick::is_floating_point(dtype)) op.fail("the base or a tensor of exponents must be floating point");
  if (autocast_dtype()) dtype = accumulator_dtype(dtype);
  const Tensor y = map(op, kernels::map::pow, dtype, {*this, exponent});
  return op.record(y, {*this, exponent}, [sx = Saved(*this), se = Saved(exponent)](const Tensor& dy, const Node& node) {
    const Tensor x = (*sx).to(dy.options());
    const Tensor e = (*se).to(dy.options());
    return Grads{node.needs(0) ? dy * e * x.pow(wick::where(e == 0, 1, e - 1)) : Tensor(),
                 node.needs(1) ? dy * x.pow(e) * wick::where((x == 0) * (e >= 0), 1, x).log() : Tensor()};
  });
}

Tensor Tensor::floor_divide(const Operand& other) const {
  return Division(Op("floor_divide", *this), *this, other).quotient;
}

Tensor Tensor::remainder(const Operand& other) const {
  const Op op("remainder", *this);
  const Division parts(op, *this, other);
  return op.record(parts.remainder, {*this, parts.divisor},
                   [times = parts.quotient](const Tensor& dy, const Node& node) {
                     return Grads{dy, node.needs(1) ? -dy * times : Tensor()};
                   });
}

Tensor Tensor::trunc() const { return wick::where(*this < 0, ceil(), floor()); }
Tensor Tensor::tan() const {
  const Tensor x = to(accumulator_dtype(dtype()));
  return (x.sin() / x.cos()).to(floating_dtype(dtype()));
}
Tensor Tensor::log2() const { return logarithm(kernels::map::log2, *this, std::numbers::ln2); }
Tensor Tensor::log10() const { return logarithm(kernels::map::log10, *this, std::numbers::ln10); }
Tensor Tensor::where(const Tensor& condition, const Operand& other) const {
  return wick::where(condition, *this, other);
}
Tensor Tensor::maximum(const Tensor& other) const { return wick::maximum(*this, other); }
Tensor Tensor::minimum(const Tensor& other) const { return wick::minimum(*this, other); }
Tensor Tensor::lerp(const Tensor& end, const Operand& weight) const {
  // It goes from the nearer end, so that both ends are exact.
  const Tensor back = *this - end;
  if (weight.tensor() != nullptr) {
    const Tensor& share = *weight.tensor();
    const Tensor from_start = *this - back * share;
    return in_order_of(wick::where(share.abs() < 0.5, from_start, back * (1 - share) + end), from_start);
  }
  const double share = weight.number().toDouble();
  return std::abs(share) < 0.5 ? *this - back * share : back * (1 - share) + end;
}
Tensor Tensor::addcmul(const Tensor& a, const Tensor& b, Scalar value) const { return add(a * b, value); }
Tensor Tensor::addcdiv(const Tensor& a, const Tensor& b, Scalar value) const { return add(a / b, value); }

Tensor Tensor::mm(const Tensor& other) const { return product("mm", *this, 2, other, 2); }
Tensor Tensor::mv(const Tensor& other) const { return product("mv", *this, 2, other, 1); }
Tensor Tensor::dot(const Tensor& other) const { return product("dot", *this, 1, other, 1); }
Tensor Tensor::bmm(const Tensor& other) const {
  if (dim() == 3 && other.dim() == 3 && size(0) != other.size(0)) {
    fail("bmm", "the batches differ in size: ", sizes(), " and ", other.sizes());
  }
  return product("bmm", *this, 3, other, 3);
}
Tensor Tensor::outer(const Tensor& other) const {
  if (dim() != 1 || other.dim() != 1) fail("outer", "expected two vectors, got ", sizes(), " and ", other.sizes());
  return unsqueeze(1) * other;
}
Tensor Tensor::addmm(const Tensor& a, const Tensor& b, Scalar beta, Scalar alpha) const {
  const Tensor y = product("addmm", a, 2, b, 2);
  if (beta.toDouble() == 0) return y * alpha;  // which ignores even a NaN in this tensor
  return (*this * beta).expand_as(y).add(y, alpha).contiguous();
}

const Tensor& Tensor::random_(int64_t from, int64_t to) const { return copy_(randint(from, to, sizes(), options())); }

const Tensor& Tensor::fill_(const Tensor& value) const {
  if (value.dim() != 0) fail("fill_", "expected a value with no dimensions, got ", value.sizes());
  return copy_(value);
}
const Tensor& Tensor::addcmul_(const Tensor& a, const Tensor& b, Scalar value) const { return add_(a * b, value); }
const Tensor& Tensor::addcdiv_(const Tensor& a, const Tensor& b, Scalar value) const { return add_(a / b, value); }

}  // namespace wick
