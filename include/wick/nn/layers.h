// The basic layers, with PyTorch's parameter names, defaults and initialization.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "wick/nn/module.h"

namespace wick::nn {

/// The options of Linear.
struct LinearOptions {
  bool bias = true;  ///< Whether to add a learned bias.
};

/// input * weight^T + bias.
class Linear : public Layer {
 public:
  /// The weight and the bias start uniform within 1 / sqrt(in_features) of zero.
  Linear(int64_t in_features, int64_t out_features, const LinearOptions& options = {});
  /// Uses these very tensors, which ties them to whoever else holds them. The bias may be undefined.
  /// They become trainable, so freeze tied weights after tying them.
  explicit Linear(const Tensor& shared_weight, const Tensor& shared_bias = {});

  Tensor forward(const Tensor& input) override;
  Tensor forward_with(const Tensor& input, const Epilogue& epilogue) override;

  const Tensor weight;  ///< [out_features, in_features]
  const Tensor bias;    ///< [out_features], or undefined
};

/// The options of Embedding.
struct EmbeddingOptions {
  std::optional<int64_t> padding_idx{};  ///< A row that starts as zeros and gets no gradient from this layer.
};

/// A table that maps integer ids to vectors.
class Embedding : public Layer {
 public:
  /// For the ids 0 to num_embeddings - 1. The rows start standard normal.
  Embedding(int64_t num_embeddings, int64_t embedding_dim, const EmbeddingOptions& options = {});
  /// Uses this very tensor, with its values as they are, and makes it trainable.
  explicit Embedding(const Tensor& shared_weight, const EmbeddingOptions& options = {});

  Tensor forward(const Tensor& input) override;

  /// The row that gets no gradient, or -1.
  int64_t padding_idx() const { return padding_idx_; }

  const Tensor weight;  ///< [num_embeddings, embedding_dim]

 private:
  int64_t padding_idx_ = -1;
};

/// dropout() in training mode, and nothing in evaluation mode.
class Dropout : public Layer {
 public:
  /// `p` is the probability of zeroing an element.
  explicit Dropout(double p = 0.5);
  Tensor forward(const Tensor& input) override { return dropout(input, p_, is_training()); }
  /// `p` in training mode and otherwise 0, for an op that does the dropping itself.
  double rate() const { return is_training() ? p_ : 0; }

 private:
  double p_;
};

/// The same with dropout2d().
class Dropout2d : public Layer {
 public:
  /// `p` is the probability of zeroing a channel.
  explicit Dropout2d(double p = 0.5);
  Tensor forward(const Tensor& input) override { return dropout2d(input, p_, is_training()); }

 private:
  double p_;
};

/// Layers that run one after another. They are named "0", "1", ... unless a name is given.
class Sequential : public Layer {
 public:
  Sequential() = default;
  /// From two or more layers: `Sequential(Linear(4, 8), ReLU())`.
  template <class... Layers>
  requires(sizeof...(Layers) > 1) explicit Sequential(Layers... layers) { (push_back(std::move(layers)), ...); }
  /// From one layer. Another Sequential is moved, and not nested.
  template <class Only>
  requires(std::is_base_of_v<Layer, Only> && !std::is_base_of_v<Sequential, Only>) explicit Sequential(Only layer) {
    push_back(std::move(layer));
  }

  /// Appends a layer, given by value or as a shared_ptr.
  template <class Actual>
  void push_back(const std::string& name, Actual layer) {
    layers_.emplace_back(add(name, std::move(layer)));
  }
  template <class Actual>
  void push_back(Actual layer) {
    push_back(std::to_string(size()), std::move(layer));
  }

  /// The number of layers.
  size_t size() const { return layers_.size(); }
  /// The layer that now stands at a position. Throws if there is none.
  Layer& operator[](size_t index) const;
  Tensor forward(const Tensor& input) override;

 private:
  std::vector<Slot<Layer>> layers_;
};

}  // namespace wick::nn
