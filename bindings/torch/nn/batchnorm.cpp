// Batch and instance normalization.
#include "torch/nn/modules/batchnorm.h"

#include "bindings/torch/nn/layer.h"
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

}  // namespace

namespace functional {

Tensor batch_norm(const Tensor& input, const Tensor& running_mean, const Tensor& running_var,
                  const BatchNormFuncOptions& options) {
  return wick::batch_norm(input, options.weight(), options.bias(), running_mean, running_var, options.training(),
                          options.momentum(), options.eps());
}

// The batch norm of one sample that has the channels of all.
Tensor instance_norm(const Tensor& input, const InstanceNormFuncOptions& options) {
  if (input.dim() < 3) fail("instance_norm", "expected an input [N, C, ...], got ", input.sizes());
  const int64_t batch = input.size(0);
  const auto for_all = [&](const Tensor& values) { return values.defined() ? values.repeat(batch) : values; };
  const Tensor mean = for_all(options.running_mean());
  const Tensor variance = for_all(options.running_var());
  const Tensor y =
      wick::batch_norm(input.flatten(0, 1).unsqueeze(0), for_all(options.weight()), for_all(options.bias()), mean,
                       variance, options.use_input_stats(), options.momentum(), options.eps());
  if (mean.defined() && options.use_input_stats()) {
    options.running_mean().copy_(wick::mean(mean.view({batch, -1}), 0));
    options.running_var().copy_(wick::mean(variance.view({batch, -1}), 0));
  }
  return y.reshape(input.sizes());
}

}  // namespace functional

template <class Derived, class Options>
NormImplBase<Derived, Options>::NormImplBase(const Options& given) : options(given) {
  NormImplBase::reset();
}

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
  if (!options.affine()) return;
  wick::nn::init::ones_(weight);
  wick::nn::init::zeros_(bias);
}

template <size_t D, class Derived>
BatchNormImplBase<D, Derived>::BatchNormImplBase(const BatchNormOptions& given)
    : NormImplBase<Derived, BatchNormOptions>(given) {}

template <size_t D, class Derived>
Tensor BatchNormImplBase<D, Derived>::forward(const Tensor& input) {
  if (input.dim() != D + 2 && (D != 1 || input.dim() != 2)) {
    fail(wick::concat("BatchNorm", D, "d"), "expected an input of ", D == 1 ? "2 or " : "", D + 2, " dimensions, got ",
         input.sizes());
  }
  const BatchNormOptions& given = this->options;
  const Tensor& batches = this->num_batches_tracked;
  const bool tracks = this->is_training() && given.track_running_stats();
  const double momentum = tracks && !given.momentum() ? 1 / (batches.item<double>() + 1) : given.momentum().value_or(0);
  const Tensor y = wick::batch_norm(input, this->weight, this->bias, this->running_mean, this->running_var,
                                    this->is_training() || !given.track_running_stats(), momentum, given.eps());
  if (tracks) batches.add_(1);
  return y;
}

template <size_t D, class Derived>
void BatchNormImplBase<D, Derived>::pretty_print(std::ostream& stream) const {
  print_norm(stream, "BatchNorm", D, this->options);
}

template <size_t D, class Derived>
InstanceNormImpl<D, Derived>::InstanceNormImpl(const InstanceNormOptions& given)
    : NormImplBase<Derived, InstanceNormOptions>(given) {}

template <size_t D, class Derived>
Tensor InstanceNormImpl<D, Derived>::forward(const Tensor& input) {
  if (input.dim() == D + 1) return forward(input.unsqueeze(0)).squeeze(0);
  if (input.dim() != D + 2) {
    fail(wick::concat("InstanceNorm", D, "d"), "expected an input of ", D + 1, " or ", D + 2, " dimensions, got ",
         input.sizes());
  }
  return functional::instance_norm(input,
                                   functional::InstanceNormFuncOptions()
                                       .running_mean(this->running_mean)
                                       .running_var(this->running_var)
                                       .weight(this->weight)
                                       .bias(this->bias)
                                       .use_input_stats(this->is_training() || !this->options.track_running_stats())
                                       .momentum(this->options.momentum())
                                       .eps(this->options.eps()));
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
