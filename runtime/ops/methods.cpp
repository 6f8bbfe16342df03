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
Tensor Tensor::sum(const Shape& dims, bool keepdim) const { return wick::sum(*this, dims, keepdim); }
Tensor Tensor::mean(const Shape& dims, bool keepdim) const { return wick::mean(*this, dims, keepdim); }
Tensor Tensor::amax(const Shape& dims, bool keepdim) const { return wick::amax(*this, dims, keepdim); }
Tensor Tensor::argmax(std::optional<int64_t> dim, bool keepdim) const { return wick::argmax(*this, dim, keepdim); }
Tensor Tensor::matmul(const Tensor& other) const { return wick::matmul(*this, other); }
Tensor Tensor::softmax(int64_t dim) const { return wick::softmax(*this, dim); }
Tensor Tensor::log_softmax(int64_t dim) const { return wick::log_softmax(*this, dim); }
Tensor Tensor::index_select(int64_t dim, const Tensor& index) const { return wick::index_select(*this, dim, index); }

}  // namespace wick
