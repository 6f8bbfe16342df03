// Frozen layers over compact matrices.
#pragma once

#include "wick/compact.h"
#include "wick/nn/module.h"

namespace wick::nn {

/// Linear with a compact weight. Its frozen parameters are "weight" and "bias".
class CompactLinear final : public Layer {
 public:
  /// Uses these very tensors, and freezes them. The bias may be undefined.
  explicit CompactLinear(const CompactMatrix& shared_weight, const Tensor& shared_bias = {});

  Tensor forward(const Tensor& input) override { return compact_linear(input, weight, bias); }
  Tensor forward_with(const Tensor& input, const Epilogue& epilogue) override {
    return compact_linear(input, weight, bias, epilogue);
  }

  const CompactMatrix weight;  ///< [out_features, in_features]
  const Tensor bias;           ///< [out_features], or undefined
};

/// Embedding with a compact table. It gives float32.
class CompactEmbedding final : public Layer {
 public:
  /// Uses this very tensor, and freezes it.
  explicit CompactEmbedding(const CompactMatrix& shared_weight);

  Tensor forward(const Tensor& input) override { return compact_embedding(weight, input); }

  const CompactMatrix weight;  ///< [num_embeddings, embedding_dim]
};

}  // namespace wick::nn
