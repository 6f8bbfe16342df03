// In-place arithmetic. It needs no memory, unless a gradient is needed: then it is the ordinary op followed by copy_().
#include <array>

#include "runtime/autograd/views.h"
#include "runtime/ops/logic.h"
#include "runtime/ops/map.h"
#include "runtime/ops/sparse.h"

namespace wick {
namespace {

namespace k = kernels::map;

// Checks that `target` can take the result of an op in `dtype`, and says whether the op must be recorded.
bool prepare(const Op& op, const Tensor& target, const Operand& other, DType dtype) {
  const Tensor tensor = other.tensor() != nullptr ? *other.tensor() : Tensor();
  if (!can_cast(dtype, target.dtype()))
    op.fail("a ", dtype, " result cannot be stored in a ", target.dtype(), " tensor");
  if (tensor.defined() && broadcast_shapes(op, target.sizes(), tensor.sizes()) != target.sizes()) {
    op.fail("cannot broadcast ", tensor.sizes(), " to the destination's shape ", target.sizes());
  }
  const bool recorded = should_record(std::array{target, tensor});
  check_writable(op, target, recorded);
  return recorded;
}

// Input 0 is gone by now.
void check_update(const Op& op, const Tensor& target, const Operand& other) {
  if (anomaly_hooks == nullptr) return;
  const bool is_left = other.tensor() != nullptr && !may_overlap(*other.tensor(), target);
  op.check_for_nan(target, {Tensor(), is_left ? *other.tensor() : Tensor()});
}

const Tensor& add_in_place(const Tensor& target, const Operand& other, Scalar alpha, bool subtract) {
  const Op op(subtract ? "sub_" : "add_", target);
  if (const Tensor* x = other.tensor(); x != nullptr && x->defined() && x->is_sparse()) {
    prepare(op, target, other, result_dtype(target, other));
    sparse_ops(*x).add_to(op, target, *x, subtract ? negated(alpha) : alpha);
    return target;
  }
  const DType dtype = result_dtype(target, other);
  const bool flags = target.dtype() == kBool || (other.tensor() != nullptr && other.tensor()->dtype() == kBool);
  const bool refused =
      (subtract && flags) || (alpha.isFloatingPoint() && !is_floating_point(dtype));  // by sub() or add()
  if (prepare(op, target, other, dtype) || refused) {
    return target.copy_(subtract ? sub(target, other, alpha) : add(target, other, alpha));
  }
  if (alpha.to<double>() == 1) {
    map_into(op, subtract ? k::sub : k::add, target, dtype, {target, other});
  } else {
    map_into(op, k::add_scaled, target, dtype, {target, other, subtract ? negated(alpha) : alpha});
  }
  check_update(op, target, other);
  return target;
}

// For products and quotients, whose gradients need the values that are about to be overwritten.
const Tensor& scale_in_place(const Op& op, const kernels::MapKernel& kernel,
                             Tensor (*function)(const Operand&, const Operand&), const Tensor& target,
                             const Operand& other, DType dtype) {
  if (!prepare(op, target, other, dtype)) {
    map_into(op, kernel, target, dtype, {target, other});
    check_update(op, target, other);
    return target;
  }
  const Tensor* tensor = other.tensor();
  if (tensor == nullptr) return target.copy_(function(target, other));
  const bool shared = tensor->impl().storage == target.impl().storage;
  return target.copy_(function(target.clone(), shared ? tensor->clone() : *tensor));
}

const Tensor& multiply_in_place(const Tensor& target, const Operand& other) {
  const Op op("mul_", target);
  return scale_in_place(op, k::mul, mul, target, other, result_dtype(target, other));
}

const Tensor& divide_in_place(const Tensor& target, const Operand& other) {
  const Op op("div_", target);
  return scale_in_place(op, k::div, div, target, other, floating_dtype(result_dtype(target, other)));
}

// function(target), whose result has the type `dtype` and is what the kernel gives for `operands`.
template <class Function>
const Tensor& apply_in_place(const Op& op, const Tensor& target, DType dtype, const kernels::MapKernel& kernel,
                             Operands operands, const Function& function) {
  // The gradient may read the old values.
  if (prepare(op, target, false, dtype)) return target.copy_(function(target.clone()));
  // Most functions refuse bools, and anomaly mode must see the input beside the result.
  if (target.dtype() == kBool || anomaly_hooks != nullptr) return target.copy_(function(target));
  map_into(op, kernel, target, dtype, operands);
  return target;
}

const Tensor& map_numbers(const char* name, const Tensor& x, const kernels::MapKernel& kernel,
                          Tensor (*function)(const Tensor&)) {
  const Op op(name, x);
  return apply_in_place(op, x, x.dtype(), kernel, {x}, function);
}

const Tensor& map_floats(const char* name, const Tensor& x, const kernels::MapKernel& kernel,
                         Tensor (*function)(const Tensor&)) {
  const Op op(name, x);
  return apply_in_place(op, x, floating_dtype(x.dtype()), kernel, {x}, function);
}

}  // namespace

const Tensor& Tensor::add_(const Tensor& other, Scalar alpha) const { return add_in_place(*this, other, alpha, false); }
const Tensor& Tensor::add_(Scalar other) const { return add_in_place(*this, other, 1, false); }
const Tensor& Tensor::sub_(const Tensor& other, Scalar alpha) const { return add_in_place(*this, other, alpha, true); }
const Tensor& Tensor::sub_(Scalar other) const { return add_in_place(*this, other, 1, true); }
const Tensor& Tensor::mul_(const Tensor& other) const { return multiply_in_place(*this, other); }
const Tensor& Tensor::mul_(Scalar other) const { return multiply_in_place(*this, other); }
const Tensor& Tensor::div_(const Tensor& other) const { return divide_in_place(*this, other); }
const Tensor& Tensor::div_(Scalar other) const { return divide_in_place(*this, other); }

const Tensor& Tensor::relu_() const {
  const Op op("relu_", *this);
  if (prepare(op, *this, 0, dtype()) || dtype() == kBool) return copy_(wick::relu(*this));
  map_into(op, k::relu, *this, dtype(), {*this});
  return *this;
}

const Tensor& Tensor::neg_() const { return map_numbers("neg_", *this, k::neg, wick::neg); }
const Tensor& Tensor::abs_() const { return map_numbers("abs_", *this, k::abs, wick::abs); }
const Tensor& Tensor::floor_() const {
  return map_numbers("floor_", *this, is_floating_point() ? k::floor : k::convert, wick::floor);
}
const Tensor& Tensor::round_() const {
  return map_numbers("round_", *this, is_floating_point() ? k::round : k::convert, wick::round);
}
const Tensor& Tensor::exp_() const { return map_floats("exp_", *this, k::exp, wick::exp); }
const Tensor& Tensor::log_() const { return map_floats("log_", *this, k::log, wick::log); }
const Tensor& Tensor::sqrt_() const { return map_floats("sqrt_", *this, k::sqrt, wick::sqrt); }
const Tensor& Tensor::tanh_() const { return map_floats("tanh_", *this, k::tanh, wick::tanh); }
const Tensor& Tensor::sigmoid_() const { return map_floats("sigmoid_", *this, k::sigmoid, wick::sigmoid); }

const Tensor& Tensor::pow_(Scalar exponent) const {
  const Op op("pow_", *this);
  const auto power = [=](const Tensor& x) { return wick::pow(x, exponent); };
  if (!is_floating_point()) {
    prepare(op, *this, false, result_dtype(*this, exponent));
    return copy_(power(*this));
  }
  const auto e = exponent.to<double>();
  if (e == 2) return apply_in_place(op, *this, dtype(), k::mul, {*this, *this}, power);
  if (e == 0.5) return apply_in_place(op, *this, dtype(), k::sqrt, {*this}, power);
  return apply_in_place(op, *this, dtype(), k::pow, {*this, e}, power);
}

const Tensor& Tensor::lerp_(const Tensor& end, const Operand& weight) const {
  const Op op("lerp_", *this);
  const Tensor result = lerp(end, weight);
  prepare(op, *this, result, result.dtype());
  return copy_(result);
}

const Tensor& Tensor::clamp_(std::optional<Scalar> min, std::optional<Scalar> max) const {
  const Op op("clamp_", *this);
  const Bounds bounds(op, *this, min, max);
  return apply_in_place(op, *this, bounds.dtype, k::clamp, {*this, bounds.low, bounds.high},
                        [&](const Tensor& x) { return wick::clamp(x, min, max); });
}

const Tensor& Tensor::masked_fill_(const Tensor& mask, Scalar value) const {
  const Op op("masked_fill_", *this);
  op.check(mask);
  op.check_fits(value, dtype());
  if (mask.dtype() != kBool) op.fail("the mask must be bool, got ", mask.dtype());
  const bool recorded = prepare(op, *this, mask, dtype());
  map_into(op, k::fill_where, *this, dtype(), {mask, full({}, value, options())});
  if (recorded) {
    record_overwrite(*this, op.record_moved(detach(), {*this}, [mask = Saved(mask)](const Tensor& dy) {
      return Grads{wick::where(*mask, 0, dy)};
    }));
  }
  return *this;
}

}  // namespace wick
