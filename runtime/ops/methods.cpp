// The free ops as methods of Tensor.
#include "wick/ops.h"

namespace wick {

Tensor Tensor::neg() const { return wick::neg(*this); }
Tensor Tensor::abs() const { return wick::abs(*this); }
Tensor Tensor::exp() const { return wick::exp(*this); }
Tensor Tensor::log() const { return wick::log(*this); }
Tensor Tensor::sqrt() const { return wick::sqrt(*this); }
Tensor Tensor::sin() const { return wick::sin(*this); }
Tensor Tensor::cos() const { return wick::cos(*this); }
Tensor Tensor::tanh() const { return wick::tanh(*this); }
Tensor Tensor::sigmoid() const { return wick::sigmoid(*this); }
Tensor Tensor::relu() const { return wick::relu(*this); }
Tensor Tensor::pow(Scalar exponent) const { return wick::pow(*this, exponent); }
Tensor Tensor::add(const Tensor& other, Scalar alpha) const { return wick::add(*this, other, alpha); }
Tensor Tensor::sub(const Tensor& other, Scalar alpha) const { return wick::sub(*this, other, alpha); }
Tensor Tensor::mul(const Tensor& other) const { return wick::mul(*this, other); }
Tensor Tensor::div(const Tensor& other) const { return wick::div(*this, other); }
Tensor Tensor::masked_fill(const Tensor& mask, Scalar value) const { return wick::masked_fill(*this, mask, value); }
Tensor Tensor::sum(const Shape& dims, strict::Bool keepdim) const { return wick::sum(*this, dims, keepdim); }
Tensor Tensor::mean(const Shape& dims, strict::Bool keepdim) const { return wick::mean(*this, dims, keepdim); }
Tensor Tensor::amax(const Shape& dims, strict::Bool keepdim) const { return wick::amax(*this, dims, keepdim); }
Tensor Tensor::argmax(strict::OptionalInt dim, strict::Bool keepdim) const { return wick::argmax(*this, dim, keepdim); }
Tensor Tensor::matmul(const Tensor& other) const { return wick::matmul(*this, other); }
Tensor Tensor::softmax(int64_t dim) const { return wick::softmax(*this, dim); }
Tensor Tensor::log_softmax(int64_t dim) const { return wick::log_softmax(*this, dim); }
Tensor Tensor::index_select(int64_t dim, const Tensor& index) const { return wick::index_select(*this, dim, index); }
Tensor Tensor::sign() const { return wick::sign(*this); }
Tensor Tensor::floor() const { return wick::floor(*this); }
Tensor Tensor::ceil() const { return wick::ceil(*this); }
Tensor Tensor::round() const { return wick::round(*this); }
Tensor Tensor::expm1() const { return wick::expm1(*this); }
Tensor Tensor::log1p() const { return wick::log1p(*this); }
Tensor Tensor::rsqrt() const { return wick::rsqrt(*this); }
Tensor Tensor::reciprocal() const { return wick::reciprocal(*this); }
Tensor Tensor::erf() const { return wick::erf(*this); }
Tensor Tensor::square() const { return wick::square(*this); }
Tensor Tensor::isnan() const { return wick::isnan(*this); }
Tensor Tensor::isinf() const { return wick::isinf(*this); }
Tensor Tensor::isfinite() const { return wick::isfinite(*this); }
Tensor Tensor::logical_not() const { return wick::logical_not(*this); }
Tensor Tensor::nonzero() const { return wick::nonzero(*this); }
Tensor Tensor::clamp(std::optional<Scalar> min, std::optional<Scalar> max) const {
  return wick::clamp(*this, min, max);
}
Tensor Tensor::amin(const Shape& dims, strict::Bool keepdim) const { return wick::amin(*this, dims, keepdim); }
Tensor Tensor::argmin(strict::OptionalInt dim, strict::Bool keepdim) const { return wick::argmin(*this, dim, keepdim); }
std::tuple<Tensor, Tensor> Tensor::max(strict::Int dim, strict::Bool keepdim) const {
  return wick::max(*this, dim, keepdim);
}
std::tuple<Tensor, Tensor> Tensor::min(strict::Int dim, strict::Bool keepdim) const {
  return wick::min(*this, dim, keepdim);
}
Tensor Tensor::prod(strict::OptionalInt dim, strict::Bool keepdim) const { return wick::prod(*this, dim, keepdim); }
Tensor Tensor::all(const Shape& dims, strict::Bool keepdim) const { return wick::all(*this, dims, keepdim); }
Tensor Tensor::any(const Shape& dims, strict::Bool keepdim) const { return wick::any(*this, dims, keepdim); }
Tensor Tensor::var(const Shape& dims, strict::Bool unbiased, strict::Bool keepdim) const {
  return wick::var(*this, dims, unbiased, keepdim);
}
Tensor Tensor::std(const Shape& dims, strict::Bool unbiased, strict::Bool keepdim) const {
  return wick::std(*this, dims, unbiased, keepdim);
}
Tensor Tensor::norm(strict::Double p, const Shape& dims, strict::Bool keepdim) const {
  return wick::norm(*this, p, dims, keepdim);
}
Tensor Tensor::logsumexp(const Shape& dims, strict::Bool keepdim) const {
  return wick::logsumexp(*this, dims, keepdim);
}
Tensor Tensor::cumsum(int64_t dim) const { return wick::cumsum(*this, dim); }
Tensor Tensor::argsort(strict::Int dim, strict::Bool descending) const { return wick::argsort(*this, dim, descending); }
std::tuple<Tensor, Tensor> Tensor::sort(strict::Int dim, strict::Bool descending) const {
  return wick::sort(*this, dim, descending);
}
std::tuple<Tensor, Tensor> Tensor::topk(strict::Int k, strict::Int dim, strict::Bool largest) const {
  return wick::topk(*this, k, dim, largest);
}
Tensor Tensor::gather(int64_t dim, const Tensor& index) const { return wick::gather(*this, dim, index); }
Tensor Tensor::scatter(int64_t dim, const Tensor& index, const Tensor& source) const {
  return wick::scatter(*this, dim, index, source);
}
Tensor Tensor::scatter(int64_t dim, const Tensor& index, Scalar value) const {
  return wick::scatter(*this, dim, index, value);
}
Tensor Tensor::scatter_add(int64_t dim, const Tensor& index, const Tensor& source) const {
  return wick::scatter_add(*this, dim, index, source);
}
Tensor Tensor::masked_select(const Tensor& mask) const { return wick::masked_select(*this, mask); }
Tensor Tensor::tril(int64_t diagonal) const { return wick::tril(*this, diagonal); }
Tensor Tensor::triu(int64_t diagonal) const { return wick::triu(*this, diagonal); }
Tensor Tensor::flip(const Shape& dims) const { return wick::flip(*this, dims); }

}  // namespace wick
