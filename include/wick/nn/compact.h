// Frozen layers over compact matrices.
#pragma once

#include "wick/compact.h"
#include "wick/nn/module.h"

namespace wick::nn {

namespace detail {
/// load_state_dict() reaches the block formats through this, so that only a program with a compact layer links them.
class CompactLayer : public Layer {
 public:
  /// A state for a whole tree, with the formats of its blocks checked, and the int8 weights of version 0.1 as Q8_0.
  virtual NamedTensors prepare_state(const Module& tree, const NamedTensors& state) const = 0;
};
}  // namespace detail

/// Linear with a compact weight. Its frozen parameters are "weight" and "bias". With blocks there is also an empty one
/// that names their format, such as "weight_q4_0", so that no state is loaded into a layer of another.
class CompactLinear final : public detail::CompactLayer {
 public:
  /// Uses these very tensors, and freezes them. The bias may be undefined.
  explicit CompactLinear(const CompactMatrix& shared_weight, const Tensor& shared_bias = {});

  Tensor forward(const Tensor& input) override { return compact_linear(input, weight, bias); }
  Tensor forward_with(const Tensor& input, const Epilogue& epilogue) override {
    return compact_linear(input, weight, bias, epilogue);
  }

  const CompactMatrix weight;  ///< [out_features, in_features]
  const Tensor bias;           ///< [out_features], or undefined

 private:
  NamedTensors prepare_state(const Module& tree, const NamedTensors& state) const override;
};

/// Embedding with a compact table. It gives float32, and its state is like CompactLinear's.
class CompactEmbedding final : public detail::CompactLayer {
 public:
  /// Uses this very tensor, and freezes it.
  explicit CompactEmbedding(const CompactMatrix& shared_weight);

  Tensor forward(const Tensor& input) override { return compact_embedding(weight, input); }

  const CompactMatrix weight;  ///< [num_embeddings, embedding_dim]

 private:
  NamedTensors prepare_state(const Module& tree, const NamedTensors& state) const override;
};

}  // namespace wick::nn
