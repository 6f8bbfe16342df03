// Matrix products, and the linear layer with what can be fused into it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wick/tensor.h"

namespace wick {

/// The matrix product. Vectors and leading batch dimensions work as in PyTorch.
Tensor matmul(const Tensor& a, const Tensor& b);
/// An Einstein sum such as "bij,bjk->bik". Letters alone: no ellipsis, and none twice in one operand.
Tensor einsum(std::string equation, const std::vector<Tensor>& operands);

/// The activations that an Epilogue can apply.
enum class Activation : uint8_t { kNone, kRelu, kGelu, kGeluTanh, kSilu };

/// What follows a projection: `residual + dropout(activation(y))`.
struct Epilogue {
  Activation activation = Activation::kNone;  ///< Applied first.
  double dropout = 0;                         ///< The probability of zeroing an element.
  Tensor residual{};                          ///< Added last, unless it is undefined.
};

/// Applies an epilogue op by op. It draws the same dropout mask as the fused form.
Tensor apply_epilogue(const Tensor& input, const Epilogue& epilogue);
/// `input * weight^T + bias`, and then the epilogue, fused into the same pass where that is possible.
Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {}, const Epilogue& epilogue = {});

}  // namespace wick

// clang-format off
#define WICK_LINEAR_OPS(X, OWN) X(matmul) X(einsum) OWN(apply_epilogue) X(linear)
// clang-format on
