// The linear layer, and the layers that only change a shape.
#include "torch/nn/modules/linear.h"

#include <cmath>

#include "bindings/torch/nn/layer.h"
#include "wick/modes.h"

namespace torch::nn {

void draw_by_fan_in(const Tensor& weight, const Tensor& bias) {
  const wick::NoGradGuard no_grad;
  const int64_t fan_in = weight.sizes().slice(1).numel();
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  weight.uniform_(-bound, bound);
  if (bias.defined()) bias.uniform_(-bound, bound);
}

Tensor functional::linear(const Tensor& input, const Tensor& weight, const Tensor& bias) {
  return wick::linear(input, weight, bias);
}

LinearImpl::LinearImpl(int64_t in_features, int64_t out_features)
    : LinearImpl(LinearOptions(in_features, out_features)) {}

LinearImpl::LinearImpl(const LinearOptions& given) : options(given) { LinearImpl::reset(); }

void LinearImpl::reset() {
  weight = register_parameter("weight", wick::empty({options.out_features(), options.in_features()}));
  bias = register_parameter("bias", options.bias() ? wick::empty(options.out_features()) : Tensor());
  reset_parameters();
}

void LinearImpl::reset_parameters() { draw_by_fan_in(weight, bias); }

WICK_TORCH_PRINTS(Linear, "in_features=", options.in_features(), ", out_features=", options.out_features(),
                  ", bias=", options.bias())
WICK_TORCH_PRINTS(Identity, "")
WICK_TORCH_PRINTS(Flatten, "start_dim=", options.start_dim(), ", end_dim=", options.end_dim())
WICK_TORCH_PRINTS(Unflatten, "dim=", options.dim(), ", unflattened_size=", wick::Shape(options.sizes()))

}  // namespace torch::nn
