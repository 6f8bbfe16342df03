// In-place arithmetic. When a gradient is needed it is the ordinary op followed by copy_(), the one in-place op that
// autograd knows.
#include <array>

#include "runtime/autograd/views.h"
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
    return add_in_place(target, sparse_ops(*x).to_dense(*x), alpha, subtract);
  }
  const DType dtype = result_dtype(target, other);
  const bool flags = other.tensor() != nullptr && other.tensor()->dtype() == kBool;  // which sub() refuses
  if (prepare(op, target, other, dtype) || !is_floating_point(dtype) || flags) {
    return target.copy_(subtract ? sub(target, other, alpha) : add(target, other, alpha));
  }
  const auto factor = alpha.to<double>();
  if (factor == 1) {
    map_into(op, subtract ? k::sub : k::add, target, dtype, {target, other});
  } else {
    map_into(op, k::add_scaled, target, dtype, {target, other, subtract ? -factor : factor});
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

const Tensor& Tensor::clamp_(std::optional<Scalar> min, std::optional<Scalar> max) const {
  const Op op("clamp_", *this);
  const bool recorded = prepare(
      op, *this, 0, promote_types(result_dtype(*this, min.value_or(false)), result_dtype(*this, max.value_or(false))));
  return copy_(wick::clamp(recorded ? clone() : *this, min, max));
}

const Tensor& Tensor::masked_fill_(const Tensor& mask, Scalar value) const {
  prepare(Op("masked_fill_", *this), *this, mask, dtype());
  return copy_(wick::masked_fill(*this, mask, value));
}

}  // namespace wick
