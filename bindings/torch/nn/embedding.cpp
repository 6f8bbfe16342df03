// The embedding layer.
#include "torch/nn/modules/embedding.h"

#include "bindings/torch/nn/layer.h"
#include "wick/modes.h"
#include "wick/nn/init.h"

namespace torch::nn {
namespace {

// Counted from the front, or -1 for none.
int64_t padding_row(std::optional<int64_t> index, int64_t rows) {
  if (!index) return -1;
  if (*index < -rows || *index >= rows)
    fail("Embedding", "padding_idx ", *index, " is out of range for ", rows, " rows");
  return *index < 0 ? *index + rows : *index;
}

void shrink_rows(const Tensor& weight, const Tensor& ids, double max_norm, double norm_type) {
  const wick::NoGradGuard no_grad;
  const Tensor rows = wick::embedding(weight, ids);
  const Tensor norms = wick::norm(rows, norm_type, 1, true);
  if (!wick::any(norms > max_norm).item<bool>()) return;
  const Tensor shrunk = wick::where(norms > max_norm, rows * max_norm / (norms + 1e-7), rows);
  weight.index_copy_(0, ids, shrunk);
}

}  // namespace

Tensor functional::embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options) {
  if (options.max_norm()) shrink_rows(weight, input.flatten(), *options.max_norm(), options.norm_type());
  return wick::embedding(weight, input, padding_row(options.padding_idx(), weight.size(0)));
}

EmbeddingImpl::EmbeddingImpl(int64_t num_embeddings, int64_t embedding_dim)
    : EmbeddingImpl(EmbeddingOptions(num_embeddings, embedding_dim)) {}

EmbeddingImpl::EmbeddingImpl(EmbeddingOptions given) : options(std::move(given)) { EmbeddingImpl::reset(); }

void EmbeddingImpl::reset() {
  if (options.padding_idx()) options.padding_idx(padding_row(options.padding_idx(), options.num_embeddings()));
  const wick::Shape shape{options.num_embeddings(), options.embedding_dim()};
  const Tensor& given = options._weight();
  if (given.defined() && given.sizes() != shape) fail("Embedding", "the weight is ", given.sizes(), ", not ", shape);
  // A clone must not share the original's handle, since it goes on to replace the data.
  if (given.defined() && weight.defined()) options._weight(given.detach());
  weight = register_parameter("weight", given.defined() ? given : wick::empty(shape));
  if (!given.defined()) reset_parameters();
}

void EmbeddingImpl::reset_parameters() {
  wick::nn::init::normal_(weight);
  if (options.padding_idx()) weight.detach()[*options.padding_idx()].zero_();
}

Tensor EmbeddingImpl::forward(const Tensor& input) {
  return functional::embedding(input, weight,
                               functional::EmbeddingFuncOptions()
                                   .padding_idx(options.padding_idx())
                                   .max_norm(options.max_norm())
                                   .norm_type(options.norm_type()));
}

void EmbeddingImpl::pretty_print(std::ostream& stream) const {
  print(stream, "torch::nn::Embedding(num_embeddings=", options.num_embeddings(),
        ", embedding_dim=", options.embedding_dim());
  if (options.padding_idx()) print(stream, ", padding_idx=", *options.padding_idx());
  if (options.max_norm()) print(stream, ", max_norm=", *options.max_norm());
  if (options.norm_type() != 2) print(stream, ", norm_type=", options.norm_type());
  print(stream, ")");
}

Embedding Embedding::from_pretrained(const Tensor& embeddings, const EmbeddingFromPretrainedOptions& options) {
  if (embeddings.dim() != 2) fail("Embedding", "the table must be a matrix, got ", embeddings.sizes());
  Embedding layer(EmbeddingOptions(embeddings.size(0), embeddings.size(1))
                      ._weight(embeddings)
                      .padding_idx(options.padding_idx())
                      .max_norm(options.max_norm())
                      .norm_type(options.norm_type()));
  layer->weight.requires_grad_(!options.freeze());
  return layer;
}

}  // namespace torch::nn
