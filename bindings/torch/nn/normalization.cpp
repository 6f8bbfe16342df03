// The layers that normalize.
#include "torch/nn/modules/normalization.h"

#include "bindings/torch/nn/layer.h"
#include "nn/steps.h"
#include "torch/nn/modules/batchnorm.h"
#include "wick/nn/init.h"

namespace torch::nn {
namespace {

template <class Options>
void print_norm(std::ostream& stream, const char* kind, size_t dims, const Options& options) {
  const std::optional<double> momentum = options.momentum();
  print(stream, "torch::nn::", kind, dims, "d(", options.num_features(), ", eps=", options.eps(), ", momentum=");
  momentum ? print(stream, *momentum) : print(stream, "None");
  print(stream, ", affine=", options.affine(), ", track_running_stats=", options.track_running_stats(), ")");
}

void make_identity(const Tensor& weight, const Tensor& bias) {
  if (weight.defined()) wick::nn::init::ones_(weight);
  if (bias.defined()) wick::nn::init::zeros_(bias);
}

}  // namespace

void LayerNormImpl::reset() {
  const bool affine = options.elementwise_affine();
  weight = register_parameter("weight", affine ? wick::ones(options.normalized_shape()) : Tensor());
  bias = register_parameter("bias", affine ? wick::zeros(options.normalized_shape()) : Tensor());
}

void LayerNormImpl::reset_parameters() { make_identity(weight, bias); }

void GroupNormImpl::reset() {
  weight = register_parameter("weight", options.affine() ? wick::ones(options.num_channels()) : Tensor());
  bias = register_parameter("bias", options.affine() ? wick::zeros(options.num_channels()) : Tensor());
}

void GroupNormImpl::reset_parameters() { make_identity(weight, bias); }

WICK_TORCH_PRINTS(LayerNorm, IntArrayRef(options.normalized_shape()), ", eps=", options.eps(),
                  ", elementwise_affine=", options.elementwise_affine())
WICK_TORCH_PRINTS(GroupNorm, options.num_groups(), ", ", options.num_channels(), ", eps=", options.eps(),
                  ", affine=", options.affine())

template <class Derived, class Options>
void NormImplBase<Derived, Options>::reset() {
  const auto features = [&](bool wanted) { return wanted ? wick::empty(options.num_features()) : Tensor(); };
  const bool tracks = options.track_running_stats();
  weight = this->register_parameter("weight", features(options.affine()));
  bias = this->register_parameter("bias", features(options.affine()));
  running_mean = this->register_buffer("running_mean", features(tracks));
  running_var = this->register_buffer("running_var", features(tracks));
  num_batches_tracked = this->register_buffer("num_batches_tracked", tracks ? wick::empty({}, kInt64) : Tensor());
  reset_parameters();
}

template <class Derived, class Options>
void NormImplBase<Derived, Options>::reset_running_stats() {
  if (!options.track_running_stats()) return;
  running_mean.zero_();
  running_var.fill_(1);
  num_batches_tracked.zero_();
}

template <class Derived, class Options>
void NormImplBase<Derived, Options>::reset_parameters() {
  reset_running_stats();
  make_identity(weight, bias);
}

template <size_t D, class Derived>
Tensor BatchNormImplBase<D, Derived>::forward(const Tensor& input) {
  const BatchNormOptions& given = this->options;
  wick::nn::detail::BatchCount count;
  return wick::nn::normalize_batch(
      D, input, {this->weight, this->bias, this->running_mean, this->running_var, this->num_batches_tracked},
      {given.eps(), given.momentum(), given.affine(), given.track_running_stats()}, this->is_training(), {}, count);
}

template <size_t D, class Derived>
void BatchNormImplBase<D, Derived>::pretty_print(std::ostream& stream) const {
  print_norm(stream, "BatchNorm", D, this->options);
}

template <size_t D, class Derived>
Tensor InstanceNormImpl<D, Derived>::forward(const Tensor& input) {
  if (input.dim() == D + 1) return forward(input.unsqueeze(0)).squeeze(0);
  if (input.dim() != D + 2) {
    fail(wick::concat("InstanceNorm", D, "d"), "expected an input of ", D + 1, " or ", D + 2, " dimensions, got ",
         input.sizes());
  }
  const InstanceNormOptions& given = this->options;
  return wick::instance_norm(input, this->weight, this->bias, this->running_mean, this->running_var,
                             this->is_training() || !given.track_running_stats(), given.momentum(), given.eps());
}

template <size_t D, class Derived>
void InstanceNormImpl<D, Derived>::pretty_print(std::ostream& stream) const {
  print_norm(stream, "InstanceNorm", D, this->options);
}

template class NormImplBase<BatchNorm1dImpl, BatchNormOptions>;
template class NormImplBase<BatchNorm2dImpl, BatchNormOptions>;
template class NormImplBase<BatchNorm3dImpl, BatchNormOptions>;
template class NormImplBase<InstanceNorm1dImpl, InstanceNormOptions>;
template class NormImplBase<InstanceNorm2dImpl, InstanceNormOptions>;
template class BatchNormImplBase<1, BatchNorm1dImpl>;
template class BatchNormImplBase<2, BatchNorm2dImpl>;
template class BatchNormImplBase<3, BatchNorm3dImpl>;
template class InstanceNormImpl<1, InstanceNorm1dImpl>;
template class InstanceNormImpl<2, InstanceNorm2dImpl>;

}  // namespace torch::nn
