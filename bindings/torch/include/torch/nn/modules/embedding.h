// Tables that map integer ids to vectors.
#pragma once

#include "torch/detail/layer.h"

namespace torch::nn {

/// The number of ids, and the width of their vectors.
struct EmbeddingOptions {
  EmbeddingOptions(int64_t num_embeddings, int64_t embedding_dim)
      : num_embeddings_(num_embeddings), embedding_dim_(embedding_dim) {}
  TORCH_ARG(int64_t, num_embeddings);
  TORCH_ARG(int64_t, embedding_dim);
  TORCH_ARG(std::optional<int64_t>, padding_idx);  ///< A row that starts as zeros and gets no gradient.
  TORCH_ARG(std::optional<double>, max_norm);      ///< Longer rows are shrunk in place when they are looked up.
  TORCH_ARG(double, norm_type) = 2;
  TORCH_ARG(Tensor, _weight);  ///< The table to start from.
};

/// For Embedding::from_pretrained(), which freezes the table by default.
struct EmbeddingFromPretrainedOptions {
  TORCH_ARG(bool, freeze) = true;
  TORCH_ARG(std::optional<int64_t>, padding_idx);
  TORCH_ARG(std::optional<double>, max_norm);
  TORCH_ARG(double, norm_type) = 2;
};

namespace functional {

/// For functional::embedding(), where the table is the caller's.
struct EmbeddingFuncOptions {
  TORCH_ARG(std::optional<int64_t>, padding_idx);
  TORCH_ARG(std::optional<double>, max_norm);
  TORCH_ARG(double, norm_type) = 2;
};

/// The rows of `weight` that the ids list.
Tensor embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options = {});
using wick::one_hot;

}  // namespace functional

/// A learned table with a row for each id.
class EmbeddingImpl : public Cloneable<EmbeddingImpl> {
 public:
  EmbeddingImpl(int64_t num_embeddings, int64_t embedding_dim)
      : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}
  explicit EmbeddingImpl(EmbeddingOptions given) : options(std::move(given)) { EmbeddingImpl::reset(); }

  void reset() override;
  void reset_parameters();
  void pretty_print(std::ostream& stream) const override;
  Tensor forward(const Tensor& input);
  WICK_TORCH_REPLACEABLE_BY(wick::nn::Layer)

  EmbeddingOptions options;
  Tensor weight;  ///< [num_embeddings, embedding_dim]
};

/// The shared handle to an EmbeddingImpl, which can also start from a given table.
class Embedding : public ModuleHolder<EmbeddingImpl> {
 public:
  using ModuleHolder::ModuleHolder;
  /// A layer over the data of this table.
  static Embedding from_pretrained(const Tensor& embeddings, const EmbeddingFromPretrainedOptions& options = {});
};

}  // namespace torch::nn
