// What the layers compute, apart from where their weights are kept. wick's layers and a binding's both call these.
#pragma once

#include <functional>

#include "wick/nn/convolution.h"
#include "wick/nn/transformer.h"

namespace wick::nn {

// Draws a weight of this shape, or its bias, within one over the root of the fan-in. An undefined tensor stays so.
Tensor draw_by_fan_in(const Tensor& tensor, const Shape& weight);
// An embedding's padding_idx counted from the front, or -1 for none.
int64_t padding_row(std::optional<int64_t> index, int64_t rows);

// The checked shape [first, second / groups, kernel sizes...] of a weight.
Shape conv_weight_shape(const char* layer, int64_t first, int64_t second, const Shape& kernel_size, size_t dims,
                        int64_t groups);
// The options with a value for each spatial dimension. Throws if they are not allowed.
ConvOptions checked_conv_options(ConvOptions options, int dims);
// conv1d() or conv2d() with any kind of padding, for options that have been checked.
Tensor convolve(const Tensor& input, const Tensor& weight, const Tensor& bias, const ConvOptions& options);

struct NormTensors {
  const Tensor &weight, &bias, &running_mean, &running_var, &num_batches_tracked;
};
// batch_norm() of an input with `dims` spatial dimensions, with the momentum that the options and the count call for.
Tensor normalize_batch(int dims, const Tensor& input, const NormTensors& tensors, const BatchNormOptions& options,
                       bool training, const Epilogue& epilogue, detail::BatchCount& count);

// Trainable tensors whose values are not set. Throws if the arguments are not allowed.
AttentionWeights new_attention_weights(int64_t embed_dim, int64_t heads, const MultiheadAttentionOptions& options);
const AttentionWeights& draw_attention_weights(const AttentionWeights& weights);
detail::Entries named_attention_weights(const AttentionWeights& weights);
// The queries, keys and values, from the three inputs. It stops at one that is undefined.
std::vector<Tensor> project_inputs(const AttentionWeights& weights, const std::vector<Tensor>& inputs);

// Multi-head attention up to its output projection. It gives the joined heads, and the weights if they are needed.
struct detail::AttentionCall {
  const AttentionWeights& weights;
  int64_t heads;
  MultiheadAttentionOptions options;
  bool training;
  bool need_weights;
  std::function<std::vector<Tensor>(const std::vector<Tensor>&)> project;

  std::pair<Tensor, Tensor> run(const Tensor& query, const Tensor& key, const Tensor& value,
                                const AttentionContext& context) const;
};

}  // namespace wick::nn
