// The norms that keep no statistics.
#include "torch/nn/modules/normalization.h"

#include "bindings/torch/nn/layer.h"
#include "wick/nn/init.h"

namespace torch::nn {
namespace {

void make_identity(const Tensor& weight, const Tensor& bias) {
  if (weight.defined()) wick::nn::init::ones_(weight);
  if (bias.defined()) wick::nn::init::zeros_(bias);
}

}  // namespace

namespace functional {

Tensor layer_norm(const Tensor& input, const LayerNormFuncOptions& options) {
  return wick::layer_norm(input, options.normalized_shape(), options.weight(), options.bias(), options.eps());
}

Tensor group_norm(const Tensor& input, const GroupNormFuncOptions& options) {
  return wick::group_norm(input, options.num_groups(), options.weight(), options.bias(), options.eps());
}

Tensor normalize(const Tensor& input, const NormalizeFuncOptions& options) {
  return input / wick::clamp(wick::norm(input, options.p(), options.dim(), true), options.eps());
}

}  // namespace functional

LayerNormImpl::LayerNormImpl(std::vector<int64_t> normalized_shape)
    : LayerNormImpl(LayerNormOptions(std::move(normalized_shape))) {}

LayerNormImpl::LayerNormImpl(LayerNormOptions given) : options(std::move(given)) { LayerNormImpl::reset(); }

void LayerNormImpl::reset() {
  const bool affine = options.elementwise_affine();
  weight = register_parameter("weight", affine ? wick::ones(options.normalized_shape()) : Tensor());
  bias = register_parameter("bias", affine ? wick::zeros(options.normalized_shape()) : Tensor());
}

void LayerNormImpl::reset_parameters() { make_identity(weight, bias); }

Tensor LayerNormImpl::forward(const Tensor& input) {
  return wick::layer_norm(input, options.normalized_shape(), weight, bias, options.eps());
}

GroupNormImpl::GroupNormImpl(int64_t num_groups, int64_t num_channels)
    : GroupNormImpl(GroupNormOptions(num_groups, num_channels)) {}

GroupNormImpl::GroupNormImpl(const GroupNormOptions& given) : options(given) { GroupNormImpl::reset(); }

void GroupNormImpl::reset() {
  weight = register_parameter("weight", options.affine() ? wick::ones(options.num_channels()) : Tensor());
  bias = register_parameter("bias", options.affine() ? wick::zeros(options.num_channels()) : Tensor());
}

void GroupNormImpl::reset_parameters() { make_identity(weight, bias); }

Tensor GroupNormImpl::forward(const Tensor& input) {
  return wick::group_norm(input, options.num_groups(), weight, bias, options.eps());
}

WICK_TORCH_PRINTS(LayerNorm, IntArrayRef(options.normalized_shape()), ", eps=", options.eps(),
                  ", elementwise_affine=", options.elementwise_affine())
WICK_TORCH_PRINTS(GroupNorm, options.num_groups(), ", ", options.num_channels(), ", eps=", options.eps(),
                  ", affine=", options.affine())

}  // namespace torch::nn
