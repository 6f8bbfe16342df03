// The basic layers.
#include "wick/nn/layers.h"

#include <cmath>
#include <typeinfo>

#include "nn/steps.h"
#include "runtime/fail.h"
#include "wick/nn/init.h"

namespace wick::nn {
namespace {

const Tensor& checked_matrix(const char* where, const Tensor& weight) {
  if (!weight.defined() || weight.dim() != 2) fail(where, "the weight must be a matrix");
  return weight;
}

}  // namespace

Tensor draw_by_fan_in(const Tensor& tensor, const Shape& weight) {
  const int64_t fan_in = weight.slice(1).numel();
  const double bound = fan_in > 0 ? 1 / std::sqrt(static_cast<double>(fan_in)) : 0;
  return tensor.defined() ? init::uniform_(tensor, -bound, bound) : tensor;
}

int64_t padding_row(std::optional<int64_t> index, int64_t rows) {
  if (!index) return -1;
  if (*index < -rows || *index >= rows)
    fail("Embedding", "padding_idx ", *index, " is out of range for ", rows, " rows");
  return *index < 0 ? *index + rows : *index;
}

Linear::Linear(int64_t in_features, int64_t out_features, const LinearOptions& options)
    : Linear(empty({out_features, in_features}), options.bias ? empty(out_features) : Tensor()) {
  for (const Tensor& tensor : {weight, bias}) draw_by_fan_in(tensor, weight.sizes());
}

Linear::Linear(const Tensor& shared_weight, const Tensor& shared_bias)
    : weight(register_parameter("weight", checked_matrix("Linear", shared_weight))),
      bias(register_parameter("bias", shared_bias)) {}

Tensor Linear::forward(const Tensor& input) { return linear(input, weight, bias); }

Tensor Linear::forward_with(const Tensor& input, const Epilogue& epilogue) {
  // A subclass may have changed forward(), which fusing would skip.
  return typeid(*this) == typeid(Linear) ? linear(input, weight, bias, epilogue) : Layer::forward_with(input, epilogue);
}

Embedding::Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options)
    : Embedding(init::normal_(empty({num_embeddings, embedding_dim})), options) {
  if (padding_idx_ >= 0) init::zeros_(weight.detach()[padding_idx_]);
}

Embedding::Embedding(const Tensor& shared_weight, const EmbeddingOptions& options)
    : weight(register_parameter("weight", checked_matrix("Embedding", shared_weight))),
      padding_idx_(padding_row(options.padding_idx, weight.size(0))) {}

Tensor Embedding::forward(const Tensor& input) { return embedding(weight, input, padding_idx_); }

Dropout::Dropout(double p) : p_(p) { check_probability("Dropout", "the probability", p); }

Dropout2d::Dropout2d(double p) : p_(p) { check_probability("Dropout2d", "the probability", p); }

Layer& Sequential::operator[](size_t index) const {
  if (index >= size()) fail("Sequential", "there is no layer ", index, " among ", size());
  return *layers_[index];
}

Tensor Sequential::forward(const Tensor& input) {
  Tensor x = input;
  for (const Slot<Layer>& layer : layers_) x = layer(x);
  return x;
}

}  // namespace wick::nn
