// What a packed layer does to its sums as it stores them.
#pragma once

#include <cstdint>

namespace wick {

/// A function of one number that a packed layer applies as it stores its results.
enum class Pointwise : uint8_t {
  kNone,         ///< x
  kRelu,         ///< max(x, 0)
  kClip,         ///< min(max(x, alpha), beta)
  kLeakyRelu,    ///< x, or alpha x below 0
  kHardSigmoid,  ///< alpha x + beta, clipped to [0, 1]
  kHardSwish,    ///< x times that
  kSigmoid,      ///< As sigmoid().
  kSilu,         ///< As silu().
  kTanh,         ///< As tanh().
  kGelu,         ///< As gelu().
  kGeluTanh,     ///< As gelu(x, "tanh").
};

/// What follows the sum y of a packed layer, bias included: `scale * activation(y) + shift + residual`.
struct PackedEpilogue {
  Pointwise activation = Pointwise::kNone;  ///< The function.
  float alpha = 0;                          ///< Its first constant, if it has one.
  float beta = 0;                           ///< Its second.
  float scale = 1;                          ///< The factor on its result.
  float shift = 0;                          ///< Added to that.
  bool residual_first = false;              ///< Whether the residual is added to y instead, as in a ResNet.
};

}  // namespace wick
