// Reductions, running sums and sorting. An empty list of `dims` means all of them.
#pragma once

#include <cstdint>
#include <optional>
#include <tuple>

#include "wick/tensor.h"

namespace wick {

/// The sum over `dims`, or over everything if there are none. Integers and bools give int64.
Tensor sum(const Tensor& input, const Shape& dims = {}, strict::Bool keepdim = false);
/// The mean of a floating-point tensor.
Tensor mean(const Tensor& input, const Shape& dims = {}, strict::Bool keepdim = false);
/// The largest value, or NaN if there is one. Equal values share the gradient.
Tensor amax(const Tensor& input, const Shape& dims = {}, strict::Bool keepdim = false);
/// The index of the first largest value along `dim`, or in the flattened tensor.
Tensor argmax(const Tensor& input, strict::OptionalInt dim = {}, strict::Bool keepdim = false);
/// amin() and argmin() are the same two for the smallest value.
Tensor amin(const Tensor& input, const Shape& dims = {}, strict::Bool keepdim = false);
Tensor argmin(const Tensor& input, strict::OptionalInt dim = {}, strict::Bool keepdim = false);
/// The max() or min() values along `dim`, and their indices. The gradient goes to those elements alone.
std::tuple<Tensor, Tensor> max(const Tensor& input, strict::Int dim, strict::Bool keepdim = false);
std::tuple<Tensor, Tensor> min(const Tensor& input, strict::Int dim, strict::Bool keepdim = false);

/// The product along `dim`, or of everything. Integers and bools give int64.
Tensor prod(const Tensor& input, strict::OptionalInt dim = {}, strict::Bool keepdim = false);
/// Whether all() values, or any(), are other than zero.
Tensor all(const Tensor& input, const Shape& dims = {}, strict::Bool keepdim = false);
Tensor any(const Tensor& input, const Shape& dims = {}, strict::Bool keepdim = false);
/// The variance. With `unbiased`, the squares are divided by one less than their number.
Tensor var(const Tensor& input, const Shape& dims = {}, strict::Bool unbiased = true, strict::Bool keepdim = false);
/// Its square root.
Tensor std(const Tensor& input, const Shape& dims = {}, strict::Bool unbiased = true, strict::Bool keepdim = false);
/// sum(|x|^p)^(1 / p). An infinite p gives the largest or smallest |x|, and 0 counts the values other than zero.
Tensor norm(const Tensor& input, strict::Double p = 2, const Shape& dims = {}, strict::Bool keepdim = false);
/// log(sum(exp(x))), computed without overflow.
Tensor logsumexp(const Tensor& input, const Shape& dims, strict::Bool keepdim = false);
/// The running sums along `dim`. Integers and bools give int64.
Tensor cumsum(const Tensor& input, int64_t dim);

/// The indices that sort along `dim`. Equal values keep their order, and NaN counts as the largest.
Tensor argsort(const Tensor& input, strict::Int dim = -1, strict::Bool descending = false);
/// The sorted values, and those indices.
std::tuple<Tensor, Tensor> sort(const Tensor& input, strict::Int dim = -1, strict::Bool descending = false);
/// The first `k` of them, from the largest or the smallest.
std::tuple<Tensor, Tensor> topk(const Tensor& input, strict::Int k, strict::Int dim = -1, strict::Bool largest = true);

}  // namespace wick

// clang-format off
#define WICK_REDUCTION_OPS(X, OWN) X(sum) X(mean) X(amax) X(argmax) X(amin) X(argmin) X(max) X(min) X(prod) X(all) \
  X(any) X(var) X(std) X(norm) X(logsumexp) X(cumsum) X(argsort) X(sort) X(topk)
// clang-format on
