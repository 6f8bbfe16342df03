// Differentiable functions of tensors, with PyTorch's names, broadcasting and type promotion.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "wick/factories.h"
#include "wick/tensor.h"

namespace wick {

// Functions of one tensor. From exp on, except for relu, integers give float32.
Tensor neg(const Tensor& input);
Tensor abs(const Tensor& input);
Tensor sign(const Tensor& input);
Tensor exp(const Tensor& input);
Tensor log(const Tensor& input);
Tensor sqrt(const Tensor& input);
Tensor sin(const Tensor& input);
Tensor cos(const Tensor& input);
Tensor tanh(const Tensor& input);
Tensor sigmoid(const Tensor& input);
Tensor relu(const Tensor& input);
Tensor silu(const Tensor& input);
/// `approximate` is "none" or "tanh".
Tensor gelu(const Tensor& input, std::string_view approximate = "none");
/// An integer tensor to an integer power stays an integer.
Tensor pow(const Tensor& input, Scalar exponent);

/// A tensor or a plain number, as either side of an arithmetic op. A number takes the tensor's dtype where it can.
class Operand {
 public:
  Operand(const Tensor& tensor) : tensor_(&tensor) {}
  Operand(Scalar number) : number_(number) {}
  template <class T>
  requires std::is_arithmetic_v<T> Operand(T number) : number_(number) {}

  /// Null for a number.
  const Tensor* tensor() const { return tensor_; }
  Scalar number() const { return number_; }

 private:
  const Tensor* tensor_ = nullptr;
  Scalar number_ = 0;
};

/// a + alpha * b.
Tensor add(const Operand& a, const Operand& b, Scalar alpha = 1);
/// a - alpha * b.
Tensor sub(const Operand& a, const Operand& b, Scalar alpha = 1);
/// a * b.
Tensor mul(const Operand& a, const Operand& b);
/// a / b. Integers give float32.
Tensor div(const Operand& a, const Operand& b);
/// The larger or smaller of each pair, and NaN if either is.
Tensor maximum(const Operand& a, const Operand& b);
Tensor minimum(const Operand& a, const Operand& b);

// Comparisons, which give bool tensors.
Tensor eq(const Operand& a, const Operand& b);
Tensor ne(const Operand& a, const Operand& b);
Tensor lt(const Operand& a, const Operand& b);
Tensor le(const Operand& a, const Operand& b);
Tensor gt(const Operand& a, const Operand& b);
Tensor ge(const Operand& a, const Operand& b);

/// `a` where the bool `condition` holds, and `b` elsewhere.
Tensor where(const Tensor& condition, const Operand& a, const Operand& b);
/// `value` where the bool `mask` holds, and `input` elsewhere.
Tensor masked_fill(const Tensor& input, const Tensor& mask, Scalar value);

/// Whether the shapes and all values are the same.
bool equal(const Tensor& a, const Tensor& b);
/// Whether |a - b| <= atol + rtol * |b| everywhere. NaN is close to nothing.
bool allclose(const Tensor& a, const Tensor& b, double rtol = 1e-5, double atol = 1e-8);

// Operators for the functions above.
inline Tensor operator-(const Tensor& input) { return neg(input); }
inline Tensor operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Tensor operator-(const Operand& a, const Operand& b) { return sub(a, b); }
inline Tensor operator*(const Operand& a, const Operand& b) { return mul(a, b); }
inline Tensor operator/(const Operand& a, const Operand& b) { return div(a, b); }
inline Tensor operator==(const Operand& a, const Operand& b) { return eq(a, b); }
inline Tensor operator!=(const Operand& a, const Operand& b) { return ne(a, b); }
inline Tensor operator<(const Operand& a, const Operand& b) { return lt(a, b); }
inline Tensor operator<=(const Operand& a, const Operand& b) { return le(a, b); }
inline Tensor operator>(const Operand& a, const Operand& b) { return gt(a, b); }
inline Tensor operator>=(const Operand& a, const Operand& b) { return ge(a, b); }

/// The sum over `dims`, or over everything if there are none. Integers and bools give int64.
Tensor sum(const Tensor& input, const Shape& dims = {}, bool keepdim = false);
/// The mean of a floating-point tensor.
Tensor mean(const Tensor& input, const Shape& dims = {}, bool keepdim = false);
/// The largest value, or NaN if there is one. Equal values share the gradient.
Tensor amax(const Tensor& input, const Shape& dims = {}, bool keepdim = false);
/// The index of the first largest value along `dim`, or in the flattened tensor.
Tensor argmax(const Tensor& input, std::optional<int64_t> dim = {}, bool keepdim = false);

/// Joins tensors along an existing dimension.
Tensor cat(const std::vector<Tensor>& tensors, int64_t dim = 0);
/// Joins tensors of one shape along a new dimension.
Tensor stack(const std::vector<Tensor>& tensors, int64_t dim = 0);
/// The slices of `input` along `dim` that the one-dimensional integer `index` lists.
Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index);
/// The rows of `weight` that `indices` lists. Row `padding_idx` gets no gradient; -1 means none.
Tensor embedding(const Tensor& weight, const Tensor& indices, int64_t padding_idx = -1);

/// The matrix product. Vectors and leading batch dimensions work as in PyTorch.
Tensor matmul(const Tensor& a, const Tensor& b);

/// The activations that an Epilogue can apply.
enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu };

/// What follows a projection: `residual + dropout(activation(y))`.
struct Epilogue {
  Activation activation = Activation::kNone;
  double dropout = 0;  ///< The probability of zeroing an element.
  Tensor residual{};
};

/// Applies an epilogue op by op. It draws the same dropout mask as the fused form.
Tensor apply_epilogue(const Tensor& input, const Epilogue& epilogue);
/// `input * weight^T + bias`, and then the epilogue, fused into the same pass where that is possible.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Epilogue& epilogue = {});

/// exp(x) / sum(exp(x)) along `dim`.
Tensor softmax(const Tensor& input, int64_t dim);
/// The logarithm of softmax, computed without overflow.
Tensor log_softmax(const Tensor& input, int64_t dim);
/// Scales the trailing `normalized_shape` dimensions to mean 0 and variance 1, then by `weight` and `bias`.
Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight = {},
                  const Tensor& bias = {}, double eps = 1e-5);
/// When `train` is set, zeroes each element with probability `p` and divides the others by 1 - p.
Tensor dropout(const Tensor& input, double p = 0.5, bool train = true);

/// How a loss combines its terms.
enum class Reduction : uint8_t { kNone, kMean, kSum };

/// The options of cross_entropy().
struct CrossEntropyOptions {
  int64_t ignore_index = -100;  ///< Targets of this value count for nothing.
  Reduction reduction = Reduction::kMean;
  double label_smoothing = 0;
};

/// The loss of `logits` [C], [N, C] or [N, C, ...] against integer class `targets` [], [N] or [N, ...].
/// The mean over no counted target is NaN, as in PyTorch, and its gradients are zero.
Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options = {});

}  // namespace wick
