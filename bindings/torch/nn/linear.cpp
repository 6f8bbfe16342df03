// The linear layer, and the layers that only change a shape.
#include "torch/nn/modules/linear.h"

#include "bindings/torch/nn/layer.h"
#include "nn/steps.h"

namespace torch::nn {

LinearImpl::LinearImpl(const LinearOptions& given) : options(given) { LinearImpl::reset(); }

void LinearImpl::reset() {
  weight = register_parameter("weight", wick::empty({options.out_features(), options.in_features()}));
  bias = register_parameter("bias", options.bias() ? wick::empty(options.out_features()) : Tensor());
  reset_parameters();
}

void LinearImpl::reset_parameters() {
  for (const Tensor& tensor : {weight, bias}) wick::nn::draw_by_fan_in(tensor, weight.sizes());
}

Tensor LinearImpl::forward(const Tensor& input) {
  auto* other = static_cast<wick::nn::Layer*>(stand_in());
  return other != nullptr ? other->forward(input) : wick::linear(input, weight, bias);
}

// A subclass may have a forward() of its own.
std::shared_ptr<wick::nn::Module> LinearImpl::native_layer() const {
  return typeid(*this) == typeid(LinearImpl) ? make_native<wick::nn::Linear>(weight, bias, bias) : nullptr;
}

WICK_TORCH_PRINTS(Linear, "in_features=", options.in_features(), ", out_features=", options.out_features(),
                  ", bias=", options.bias())
WICK_TORCH_PRINTS(Identity, "")
WICK_TORCH_PRINTS(Flatten, "start_dim=", options.start_dim(), ", end_dim=", options.end_dim())
WICK_TORCH_PRINTS(Unflatten, "dim=", options.dim(), ", unflattened_size=", wick::Shape(options.sizes()))

}  // namespace torch::nn
