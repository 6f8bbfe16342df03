// Initialization with LibTorch's choices, and parameters as one vector.
#include "torch/nn/init.h"

#include "runtime/fail.h"
#include "torch/nn/utils.h"
#include "wick/ops/indexing.h"

namespace torch::nn {
namespace init {
namespace {

wick::nn::init::FanMode native(FanModeType mode) {
  using wick::nn::init::FanMode;
  return std::holds_alternative<enumtype::kFanIn>(mode) ? FanMode::kFanIn : FanMode::kFanOut;
}

}  // namespace

double calculate_gain(const NonlinearityType& nonlinearity, double param) {
  return wick::nn::init::calculate_gain(detail::text_of(nonlinearity), param);
}

Tensor kaiming_uniform_(const Tensor& tensor, double a, FanModeType mode, const NonlinearityType& nonlinearity) {
  return wick::nn::init::kaiming_uniform_(tensor, a, native(mode), detail::text_of(nonlinearity));
}

Tensor kaiming_normal_(const Tensor& tensor, double a, FanModeType mode, const NonlinearityType& nonlinearity) {
  return wick::nn::init::kaiming_normal_(tensor, a, native(mode), detail::text_of(nonlinearity));
}

std::tuple<int64_t, int64_t> _calculate_fan_in_and_fan_out(const Tensor& tensor) {
  if (tensor.dim() < 2) wick::fail("fan_in_and_fan_out", "expected at least 2 dimensions, got ", tensor.sizes());
  const int64_t taps = tensor.sizes().slice(2).numel();
  return {tensor.size(1) * taps, tensor.size(0) * taps};
}

}  // namespace init

Tensor utils::parameters_to_vector(const std::vector<Tensor>& parameters) {
  std::vector<Tensor> flat = parameters;
  for (Tensor& parameter : flat) parameter = parameter.flatten();
  return wick::cat(flat);
}

void utils::vector_to_parameters(const Tensor& values, const std::vector<Tensor>& parameters) {
  std::vector<int64_t> sizes(parameters.size());
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = parameters[i].numel();
  const std::vector<Tensor> parts = values.detach().split_with_sizes(sizes);
  for (size_t i = 0; i < sizes.size(); ++i) parameters[i].set_data(parts[i].view(parameters[i].sizes()));
}

}  // namespace torch::nn
