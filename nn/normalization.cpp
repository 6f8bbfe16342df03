// The normalization layers.
#include "wick/nn/normalization.h"

#include <algorithm>
#include <typeinfo>

#include "nn/steps.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "runtime/tensor_impl.h"

namespace wick::nn {

LayerNorm::LayerNorm(const Shape& normalized_shape, const LayerNormOptions& options)
    : weight(register_parameter("weight", options.elementwise_affine ? ones(normalized_shape) : Tensor())),
      bias(register_parameter("bias", options.elementwise_affine && options.bias ? zeros(normalized_shape) : Tensor())),
      shape_(normalized_shape),
      eps_(options.eps) {}

Tensor LayerNorm::forward(const Tensor& input) { return layer_norm(input, shape_, weight, bias, eps_); }

RMSNorm::RMSNorm(const Shape& normalized_shape, const RMSNormOptions& options)
    : weight(register_parameter("weight", options.elementwise_affine ? ones(normalized_shape) : Tensor())),
      shape_(normalized_shape),
      eps_(options.eps) {}

Tensor RMSNorm::forward(const Tensor& input) { return rms_norm(input, shape_, weight, eps_); }

GroupNorm::GroupNorm(int64_t num_groups, int64_t num_channels, const GroupNormOptions& options)
    : weight(register_parameter("weight", options.affine ? ones(num_channels) : Tensor())),
      bias(register_parameter("bias", options.affine ? zeros(num_channels) : Tensor())),
      groups_(num_groups),
      eps_(options.eps) {
  if (num_groups < 1 || num_channels % num_groups != 0) {
    fail("GroupNorm", num_channels, " channels do not make ", num_groups, " equal groups");
  }
}

Tensor GroupNorm::forward(const Tensor& input) { return group_norm(input, groups_, weight, bias, eps_); }

BatchNorm::BatchNorm(int dims, int64_t num_features, const BatchNormOptions& options)
    : weight(register_parameter("weight", options.affine ? ones(num_features) : Tensor())),
      bias(register_parameter("bias", options.affine ? zeros(num_features) : Tensor())),
      running_mean(register_buffer("running_mean", options.track_running_stats ? zeros(num_features) : Tensor())),
      running_var(register_buffer("running_var", options.track_running_stats ? ones(num_features) : Tensor())),
      num_batches_tracked(
          register_buffer("num_batches_tracked", options.track_running_stats ? zeros({}, kInt64) : Tensor())),
      dims_(dims),
      options_(options) {}

Tensor BatchNorm::forward_with(const Tensor& input, const Epilogue& epilogue) {
  // A subclass may have changed forward(), which fusing would skip.
  const bool fuses = epilogue.activation != Activation::kNone || epilogue.dropout != 0 || epilogue.residual.defined();
  if (fuses && typeid(*this) != typeid(BatchNorm1d) && typeid(*this) != typeid(BatchNorm2d)) {
    return Layer::forward_with(input, epilogue);
  }
  return normalize_batch(dims_, input, {weight, bias, running_mean, running_var, num_batches_tracked}, options_,
                         is_training(), epilogue, count_);
}

Tensor normalize_batch(int dims, const Tensor& input, const NormTensors& tensors, const BatchNormOptions& options,
                       bool training, const Epilogue& epilogue, detail::BatchCount& count) {
  if (input.defined() && input.dim() != dims + 2 && (dims != 1 || input.dim() != 2)) {
    constexpr const char* kShapes[] = {"[N, C] or [N, C, L]", "[N, C, H, W]", "[N, C, D, H, W]"};
    fail(concat("BatchNorm", dims, "d"), "expected an input ", kShapes[dims - 1], ", got ", input.sizes());
  }
  const Tensor& batches = tensors.num_batches_tracked;
  const bool tracks = training && options.track_running_stats && !is_recomputing();
  double momentum = options.momentum.value_or(0);
  const bool averages = tracks && (!options.momentum || options.average_first);
  if (averages) {
    if (count.version != batches.impl().storage->version) count.batches = batches.item<int64_t>();
    momentum = std::max(momentum, 1 / static_cast<double>(count.batches + 1));
  }
  const Tensor y = batch_norm(input, tensors.weight, tensors.bias, tensors.running_mean, tensors.running_var,
                              training || !options.track_running_stats, momentum, options.eps, epilogue);
  if (tracks) batches.add_(1);
  if (averages) count = {count.batches + 1, batches.impl().storage->version};
  return y;
}

}  // namespace wick::nn
