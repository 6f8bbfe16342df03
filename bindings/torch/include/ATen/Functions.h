// The free functions of tensors. Those that wick has with LibTorch's signature are wick's own, and the others call a
// method or one of those.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "ATen/Tensor.h"
#include "wick/attention.h"
#include "wick/ops.h"

namespace at {

// NOLINTNEXTLINE(bugprone-macro-parentheses): a name cannot stand in parentheses
#define WICK_TORCH_USE(name, ...) using wick::name;
#define WICK_TORCH_OMIT(...)
/// The ops of wick's list that LibTorch has too.
WICK_OPS(WICK_TORCH_USE, WICK_TORCH_OMIT)
#undef WICK_TORCH_USE
#undef WICK_TORCH_OMIT

/// Factories.
using wick::arange, wick::empty, wick::empty_like, wick::eye, wick::from_blob, wick::full, wick::full_like,
    wick::linspace, wick::ones, wick::ones_like, wick::rand, wick::rand_like, wick::randint, wick::randn,
    wick::randn_like, wick::randperm, wick::sparse_coo_tensor, wick::tensor, wick::zeros, wick::zeros_like;

/// As in LibTorch, a list of int gives int64 and one of double gives float32, unless `options` has a dtype.
template <class T>
Tensor tensor(ArrayRef<T> values, const TensorOptions& options = {}) {
  constexpr ScalarType kOwn = wick::dtype_of<T>();
  constexpr ScalarType kUsual = kOwn == kInt ? kLong : kOwn == kDouble ? kFloat : kOwn;
  return wick::tensor(values.vec(), options.has_dtype() ? options : options.dtype(kUsual));
}
/// The constraint makes this a better match than wick's own, which keeps the type.
template <class T>
requires std::is_arithmetic_v<T> Tensor tensor(const std::vector<T>& values, const TensorOptions& options = {}) {
  return tensor(ArrayRef<T>(values), options);
}
inline Tensor scalar_tensor(Scalar value, const TensorOptions& options = {}) {
  return full({}, value, options.dtype(options.dtype()));
}

/// Views and copies.
inline int64_t numel(const Tensor& input) { return input.numel(); }
inline Tensor clone(const Tensor& input) { return input.clone(); }
inline Tensor detach(const Tensor& input) { return input.detach(); }
inline Tensor reshape(const Tensor& input, const wick::Shape& shape) { return input.reshape(shape); }
inline Tensor flatten(const Tensor& input, int64_t start_dim = 0, int64_t end_dim = -1) {
  return input.flatten(start_dim, end_dim);
}
inline Tensor unflatten(const Tensor& input, int64_t dim, const wick::Shape& sizes) {
  return input.unflatten(dim, sizes);
}
inline Tensor squeeze(const Tensor& input) { return input.squeeze(); }
inline Tensor squeeze(const Tensor& input, int64_t dim) { return input.squeeze(dim); }
inline Tensor unsqueeze(const Tensor& input, int64_t dim) { return input.unsqueeze(dim); }
inline Tensor permute(const Tensor& input, const wick::Shape& dims) { return input.permute(dims); }
inline Tensor transpose(const Tensor& input, int64_t dim0, int64_t dim1) { return input.transpose(dim0, dim1); }
inline Tensor t(const Tensor& input) { return input.t(); }
inline Tensor movedim(const Tensor& input, int64_t source, int64_t destination) {
  return input.movedim(source, destination);
}
inline Tensor narrow(const Tensor& input, int64_t dim, int64_t start, int64_t length) {
  return input.narrow(dim, start, length);
}
inline Tensor select(const Tensor& input, int64_t dim, int64_t index) { return input.select(dim, index); }
inline Tensor slice(const Tensor& input, int64_t dim = 0, std::optional<int64_t> start = {},
                    std::optional<int64_t> end = {}, int64_t step = 1) {
  return input.slice(dim, start, end, step);
}
inline std::vector<Tensor> split(const Tensor& input, int64_t size, int64_t dim = 0) { return input.split(size, dim); }
inline std::vector<Tensor> split(const Tensor& input, const std::vector<int64_t>& sizes, int64_t dim = 0) {
  return input.split(sizes, dim);
}
inline std::vector<Tensor> split_with_sizes(const Tensor& input, const std::vector<int64_t>& sizes, int64_t dim = 0) {
  return input.split_with_sizes(sizes, dim);
}
inline std::vector<Tensor> chunk(const Tensor& input, int64_t chunks, int64_t dim = 0) {
  return input.chunk(chunks, dim);
}
inline std::vector<Tensor> unbind(const Tensor& input, int64_t dim = 0) { return input.unbind(dim); }
inline Tensor repeat_interleave(const Tensor& input, int64_t repeats, std::optional<int64_t> dim = {}) {
  return input.repeat_interleave(repeats, dim);
}
inline Tensor roll(const Tensor& input, const wick::Shape& shifts, const wick::Shape& dims = {}) {
  return input.roll(shifts, dims);
}
inline Tensor diag(const Tensor& input, int64_t diagonal = 0) { return input.diag(diagonal); }
inline Tensor concat(const std::vector<Tensor>& tensors, int64_t dim = 0) { return cat(tensors, dim); }
Tensor hstack(std::vector<Tensor> tensors);
Tensor vstack(std::vector<Tensor> tensors);
inline Tensor constant_pad_nd(const Tensor& input, const std::vector<int64_t>& counts, Scalar value = 0) {
  return pad(input, counts, "constant", value);
}

/// Element by element.
inline Tensor trunc(const Tensor& input) { return input.trunc(); }
inline Tensor tan(const Tensor& input) { return input.tan(); }
inline Tensor log2(const Tensor& input) { return input.log2(); }
inline Tensor log10(const Tensor& input) { return input.log10(); }
inline Tensor pow(const Tensor& input, const Tensor& exponent) { return input.pow(exponent); }
inline Tensor floor_divide(const Tensor& input, const wick::Operand& other) { return input.floor_divide(other); }
inline Tensor remainder(const Tensor& input, const wick::Operand& other) { return input.remainder(other); }
inline Tensor clip(const Tensor& input, std::optional<Scalar> min, std::optional<Scalar> max = {}) {
  return input.clamp(min, max);
}
inline Tensor clamp_min(const Tensor& input, Scalar min) { return input.clamp_min(min); }
inline Tensor clamp_max(const Tensor& input, Scalar max) { return input.clamp_max(max); }
inline Tensor max(const Tensor& input, const Tensor& other) { return input.maximum(other); }
inline Tensor min(const Tensor& input, const Tensor& other) { return input.minimum(other); }
inline Tensor lerp(const Tensor& input, const Tensor& end, const wick::Operand& weight) {
  return input.lerp(end, weight);
}
inline Tensor addcmul(const Tensor& input, const Tensor& a, const Tensor& b, Scalar value = 1) {
  return input.addcmul(a, b, value);
}
inline Tensor addcdiv(const Tensor& input, const Tensor& a, const Tensor& b, Scalar value = 1) {
  return input.addcdiv(a, b, value);
}
Tensor pow(Scalar base, const Tensor& exponent);
template <std::same_as<bool> B>
Tensor isclose(const Tensor& a, const Tensor& b, B equal_nan) = delete;

/// Reductions.
inline Tensor max(const Tensor& input) { return input.max(); }
inline Tensor min(const Tensor& input) { return input.min(); }
inline Tensor trace(const Tensor& input) { return input.trace(); }
inline Tensor sum(const Tensor& input, const wick::Shape& dims, strict::Bool keepdim, ScalarType dtype) {
  return input.sum(dims, keepdim, dtype);
}
inline Tensor mean(const Tensor& input, const wick::Shape& dims, strict::Bool keepdim, ScalarType dtype) {
  return input.mean(dims, keepdim, dtype);
}
inline Tensor argsort(const Tensor& input, strict::Bool stable, strict::Int dim = -1, strict::Bool descending = false) {
  return input.argsort(stable, dim, descending);
}
inline std::tuple<Tensor, Tensor> sort(const Tensor& input, strict::Bool stable, strict::Int dim,
                                       strict::Bool descending = false) {
  return input.sort(stable, dim, descending);
}
inline std::tuple<Tensor, Tensor> topk(const Tensor& input, strict::Int k, strict::Int dim, strict::Bool largest,
                                       strict::Bool sorted) {
  return input.topk(k, dim, largest, sorted);
}
template <std::same_as<ScalarType> D>
Tensor sum(const Tensor& input, D dtype) {
  return input.sum(dtype);
}
template <std::same_as<ScalarType> D>
Tensor mean(const Tensor& input, D dtype) {
  return input.mean(dtype);
}
template <std::same_as<bool> B>
Tensor var(const Tensor& input, B unbiased) {
  return input.var(unbiased);
}
template <std::same_as<bool> B>
Tensor std(const Tensor& input, B unbiased) {
  return input.std(unbiased);
}
inline Tensor count_nonzero(const Tensor& input, const wick::Shape& dims = {}) { return sum(input != 0, dims); }

/// Products.
inline Tensor mm(const Tensor& input, const Tensor& other) { return input.mm(other); }
inline Tensor bmm(const Tensor& input, const Tensor& other) { return input.bmm(other); }
inline Tensor mv(const Tensor& input, const Tensor& other) { return input.mv(other); }
inline Tensor dot(const Tensor& input, const Tensor& other) { return input.dot(other); }
inline Tensor outer(const Tensor& input, const Tensor& other) { return input.outer(other); }
inline Tensor addmm(const Tensor& input, const Tensor& a, const Tensor& b, Scalar beta = 1, Scalar alpha = 1) {
  return input.addmm(a, b, beta, alpha);
}

/// The steps of networks.
using wick::scaled_dot_product_attention;
inline const Tensor& relu_(const Tensor& input) { return input.relu_(); }
inline Tensor softmax(const Tensor& input, int64_t dim, ScalarType dtype) { return input.softmax(dim, dtype); }
inline Tensor log_softmax(const Tensor& input, int64_t dim, ScalarType dtype) { return input.log_softmax(dim, dtype); }
inline Tensor batch_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, const Tensor& running_mean,
                         const Tensor& running_var, strict::Bool training, strict::Double momentum, strict::Double eps,
                         strict::Bool /*cudnn_enabled*/) {
  return wick::batch_norm(input, weight, bias, running_mean, running_var, training, momentum, eps);
}

namespace detail {
wick::Reduction reduction_of(const char* where, int64_t number);
}  // namespace detail

/// Losses. `reduction` is one of Reduction's.
inline Tensor mse_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  return mse_loss(input, target, detail::reduction_of("mse_loss", reduction));
}
inline Tensor l1_loss(const Tensor& input, const Tensor& target, int64_t reduction) {
  return l1_loss(input, target, detail::reduction_of("l1_loss", reduction));
}
inline Tensor huber_loss(const Tensor& input, const Tensor& target, int64_t reduction, double delta = 1) {
  return huber_loss(input, target, detail::reduction_of("huber_loss", reduction), delta);
}
inline Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, int64_t reduction, double beta = 1) {
  return smooth_l1_loss(input, target, detail::reduction_of("smooth_l1_loss", reduction), beta);
}
inline Tensor kl_div(const Tensor& input, const Tensor& target, int64_t reduction, bool log_target = false) {
  return kl_div(input, target, detail::reduction_of("kl_div", reduction), log_target);
}
inline Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight, int64_t reduction) {
  return binary_cross_entropy(input, target, weight, detail::reduction_of("binary_cross_entropy", reduction));
}
inline Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target, const Tensor& weight,
                                               const Tensor& pos_weight, int64_t reduction) {
  return binary_cross_entropy_with_logits(input, target, weight, pos_weight,
                                          detail::reduction_of("binary_cross_entropy_with_logits", reduction));
}
inline Tensor nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight,
                       int64_t reduction = Reduction::Mean, int64_t ignore_index = -100) {
  return wick::nll_loss(
      input, target,
      {.ignore_index = ignore_index, .reduction = detail::reduction_of("nll_loss", reduction), .weight = weight});
}
inline Tensor cross_entropy_loss(const Tensor& input, const Tensor& target, const Tensor& weight = {},
                                 int64_t reduction = Reduction::Mean, int64_t ignore_index = -100,
                                 double label_smoothing = 0) {
  return wick::cross_entropy(
      input, target, {ignore_index, detail::reduction_of("cross_entropy_loss", reduction), label_smoothing, weight});
}

/// A flag or a fraction is meant for a later parameter, and must not become the reduction.
template <class T>
concept NoReduction = std::same_as<T, bool> || std::floating_point<T>;
template <NoReduction T>
Tensor mse_loss(const Tensor& input, const Tensor& target, T reduction) = delete;
template <NoReduction T>
Tensor l1_loss(const Tensor& input, const Tensor& target, T reduction) = delete;
template <NoReduction T>
Tensor huber_loss(const Tensor& input, const Tensor& target, T reduction) = delete;
template <NoReduction T>
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, T reduction) = delete;
template <NoReduction T>
Tensor kl_div(const Tensor& input, const Tensor& target, T reduction) = delete;

}  // namespace at
