// Offers Tensor's methods, and carries tensors to and from Python.
#include <cstring>

#include "runtime/tensor_impl.h"
#include "tests/interop/server/bind.h"
#include "wick/factories.h"
#include "wick/slicing.h"

namespace wick::interop {

// Python sends a slice as a dict, and the ellipsis as text.
READ(indexing::Index) {
  if (value.kind == Value::kNone) return indexing::None;
  if (value.kind == Value::kText) return indexing::Ellipsis;
  if (value.kind == Value::kInteger) return value.integer;
  if (value.kind == Value::kObject) return held<Tensor>(value);
  indexing::Slice slice;
  read_fields(value, "start, stop, step", slice.start, slice.stop, slice.step);
  return slice;
}

namespace {

Tensor upload(const Value& bytes, DType dtype, const Shape& sizes, const Shape& strides, int64_t offset) {
  const Tensor block = empty(std::ssize(bytes.text), kUInt8);
  std::memcpy(block.data_ptr(), bytes.text.data(), bytes.text.size());
  return make_tensor({block.impl().storage, {sizes, strides, offset}, dtype});
}

// The bytes from the first element to the last, so that no op under test takes part in reading a result.
Values download(const Tensor& x) {
  int64_t last = 0;
  for (int64_t d = 0; d < x.dim(); ++d) last += (x.size(d) - 1) * x.stride(d);
  const size_t count = x.numel() == 0 ? 0 : (last + 1) * x.element_size();
  const Value bytes{.kind = Value::kBytes, .text = std::string(static_cast<const char*>(x.data_ptr()), count)};
  return {bytes, pack(std::string(to_string(x.dtype()))), pack(x.sizes()), pack(x.strides()), pack(x.requires_grad())};
}

#define TENSOR(name) METHOD(Tensor, name)
#define BY_TENSOR_OR_NUMBER(name)  \
  METHOD_OF(Tensor, name, Tensor); \
  METHOD_OF(Tensor, name, Scalar)

void define_views_and_copies() {
  EACH(TENSOR, view, reshape, flatten, unflatten, unsqueeze, permute, transpose, t, expand, narrow, slice, select,
       split_with_sizes, chunk, unbind, index, clone, contiguous, repeat, cpu);
  METHOD_OF(Tensor, operator[], int64_t);
  METHOD_OF(Tensor, split, int64_t, int64_t);
  METHOD_OF(Tensor, to, TensorOptions, bool);
  METHOD_OF(Tensor, squeeze);
  METHOD_OF(Tensor, squeeze, int64_t);
  EACH(TENSOR, is_sparse, to_sparse, to_dense, coalesce, is_coalesced, indices, values, nnz);
}

void define_in_place() {
  EACH(TENSOR, copy_, zero_, relu_, masked_fill_, clamp_, uniform_, normal_);
  EACH(BY_TENSOR_OR_NUMBER, mul_, div_, operator+=, operator-=, operator*=, operator/=);
  METHOD_OF(Tensor, fill_, Scalar);
  METHOD_OF(Tensor, add_, Tensor, Scalar);
  METHOD_OF(Tensor, add_, Scalar);
  METHOD_OF(Tensor, sub_, Tensor, Scalar);
  METHOD_OF(Tensor, sub_, Scalar);
  METHOD_OF(Tensor, index_put_, std::vector<indexing::Index>, Tensor);
  METHOD_OF(Tensor, index_put_, std::vector<indexing::Index>, Scalar);
}

void define_functions() {
  EACH(TENSOR, neg, abs, sign, floor, ceil, round, exp, expm1, log, log1p, sqrt, rsqrt, reciprocal, sin, cos, tanh,
       sigmoid, erf, relu, square, clamp, isnan, isinf, isfinite, logical_not, masked_fill);
  EACH(TENSOR, amax, argmax, amin, argmin, prod, all, any, norm, logsumexp, cumsum, matmul, index_select, gather,
       scatter_add, nonzero, masked_select, tril, triu, flip);
  METHOD_OF(Tensor, argsort, int64_t, bool);
  METHOD_OF(Tensor, sort, int64_t, bool);
  METHOD_OF(Tensor, pow, Scalar);
  METHOD_OF(Tensor, add, Tensor, Scalar);
  METHOD_OF(Tensor, sub, Tensor, Scalar);
  METHOD_OF(Tensor, mul, Tensor);
  METHOD_OF(Tensor, div, Tensor);
  METHOD_OF(Tensor, sum, Shape, bool);
  METHOD_OF(Tensor, mean, Shape, bool);
  METHOD_OF(Tensor, var, Shape, bool, bool);
  METHOD_OF(Tensor, std, Shape, bool, bool);
  METHOD_OF(Tensor, topk, int64_t, int64_t, bool);
  METHOD_OF(Tensor, softmax, int64_t);
  METHOD_OF(Tensor, log_softmax, int64_t);
  METHOD_OF(Tensor, max);
  METHOD_OF(Tensor, max, int64_t, bool);
  METHOD_OF(Tensor, min);
  METHOD_OF(Tensor, min, int64_t, bool);
  METHOD_OF(Tensor, scatter, int64_t, Tensor, Tensor);
  METHOD_OF(Tensor, scatter, int64_t, Tensor, Scalar);
}

void define_autograd() {
  EACH(TENSOR, requires_grad, requires_grad_, set_requires_grad, is_leaf, grad, backward, retain_grad, remove_hook,
       detach, set_data);
  bind("Tensor.mutable_grad", [](const Tensor& x, const Tensor& gradient) { x.mutable_grad() = gradient; });
  bind("Tensor.register_hook", [](const Tensor& x, const Value& hook) {
    return x.register_hook([hook](const Tensor& gradient) { return read<Tensor>(call_back(hook, {pack(gradient)})); });
  });
}

}  // namespace

void define_tensor() {
  bind<decltype(parameters_of(upload))>("upload", [](auto&... a) RETURNS(upload(a...)));
  bind("download", [](const Tensor& x) { return download(x); });
  bind("share_memory", [](const Tensor& a, const Tensor& b) { return a.impl().storage == b.impl().storage; });
  FUNCTION_OF(to_string, Tensor);
  define_views_and_copies();
  define_in_place();
  define_functions();
  define_autograd();
}

}  // namespace wick::interop
