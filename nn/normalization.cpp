// The normalization layers.
#include "wick/nn/normalization.h"

namespace wick::nn {

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options)
    : weight(register_parameter("weight", options.elementwise_affine ? ones(normalized_shape) : Tensor())),
      bias(register_parameter("bias", options.elementwise_affine && options.bias ? zeros(normalized_shape) : Tensor())),
      shape_(normalized_shape),
      eps_(options.eps) {}

Tensor LayerNorm::forward(const Tensor& input) { return layer_norm(input, shape_, weight, bias, eps_); }

}  // namespace wick::nn
