// The embedding layer.
#include "torch/nn/modules/embedding.h"

#include "bindings/torch/nn/layer.h"
#include "nn/steps.h"
#include "wick/nn/init.h"

namespace torch::nn {

using wick::nn::padding_row;

Tensor functional::embedding(const Tensor& input, const Tensor& weight, const EmbeddingFuncOptions& options) {
  if (options.max_norm()) wick::embedding_renorm_(weight, input, *options.max_norm(), options.norm_type());
  return wick::embedding(weight, input, padding_row(options.padding_idx(), weight.size(0)));
}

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
  if (auto* other = static_cast<wick::nn::Layer*>(stand_in())) return other->forward(input);
  return functional::embedding(input, weight,
                               functional::EmbeddingFuncOptions()
                                   .padding_idx(options.padding_idx())
                                   .max_norm(options.max_norm())
                                   .norm_type(options.norm_type()));
}

std::shared_ptr<wick::nn::Module> EmbeddingImpl::native_layer() const {
  if (typeid(*this) != typeid(EmbeddingImpl) || options.max_norm()) return nullptr;
  return make_native<wick::nn::Embedding>(weight, {}, wick::nn::EmbeddingOptions{options.padding_idx()});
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
