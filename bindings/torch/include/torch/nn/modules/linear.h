// The linear layer, and the layers that only change a shape.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// The widths of the input and the result, and whether there is a bias.
struct LinearOptions {
  LinearOptions(int64_t in_features, int64_t out_features) : in_features_(in_features), out_features_(out_features) {}
  TORCH_ARG(int64_t, in_features);
  TORCH_ARG(int64_t, out_features);
  TORCH_ARG(bool, bias) = true;
};

/// The dimensions to join, both included: by default all but the batch.
struct FlattenOptions {
  TORCH_ARG(int64_t, start_dim) = 1;
  TORCH_ARG(int64_t, end_dim) = -1;
};

/// The dimension to split, and the sizes of its parts.
struct UnflattenOptions {
  UnflattenOptions(int64_t dim, std::vector<int64_t> sizes) : dim_(dim), sizes_(std::move(sizes)) {}
  TORCH_ARG(int64_t, dim);
  TORCH_ARG(std::vector<int64_t>, sizes);
};

namespace functional {
/// input * weight^T + bias, where the bias may be undefined.
inline Tensor linear(const Tensor& input, const Tensor& weight, const Tensor& bias = {}) {
  return wick::linear(input, weight, bias);
}
}  // namespace functional

/// input * weight^T + bias.
class LinearImpl : public Cloneable<LinearImpl> {
 public:
  LinearImpl(int64_t in_features, int64_t out_features) : LinearImpl(LinearOptions(in_features, out_features)) {}
  explicit LinearImpl(const LinearOptions& given);

  void reset() override;
  void reset_parameters();
  void pretty_print(std::ostream& stream) const override;
  Tensor forward(const Tensor& input);
  WICK_TORCH_REPLACEABLE_BY(wick::nn::Layer)

  LinearOptions options;
  Tensor weight;  ///< [out_features, in_features]
  Tensor bias;
};
TORCH_MODULE(Linear);

/// The modules that have no weights and change no value.
WICK_TORCH_PLAIN_LAYER(Identity, Tensor);
WICK_TORCH_STATELESS(Flatten, FlattenOptions, (const Tensor& input),
                     input.flatten(options.start_dim(), options.end_dim()));
WICK_TORCH_STATELESS(Unflatten, UnflattenOptions, (const Tensor& input),
                     input.unflatten(options.dim(), options.sizes()));

}  // namespace torch::nn
