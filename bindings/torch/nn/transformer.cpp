// Transformer layers and stacks, which call the children that they show.
#include "torch/nn/modules/transformer.h"

#include <cmath>

#include "bindings/torch/nn/layer.h"
#include "wick/nn/init.h"

namespace torch::nn {
namespace {

template <class Options>
MultiheadAttention make_attention(const Options& options) {
  return MultiheadAttention(MultiheadAttentionOptions(options.d_model(), options.nhead()).dropout(options.dropout()));
}

LayerNorm make_norm(int64_t width) { return LayerNorm(std::vector{width}); }

Tensor attend(MultiheadAttention& attention, const Tensor& x, const Tensor& source, const Tensor& mask,
              const Tensor& padding) {
  return std::get<0>(attention(x, source, source, padding, false, mask));
}

template <class Layer>
Tensor feed_forward(Layer& layer, const Tensor& x) {
  const activation_t& activation = layer.options.activation();
  const Tensor wide = layer.linear1(x);
  const auto* custom = std::get_if<std::function<Tensor(const Tensor&)>>(&activation);
  const bool gelu = std::holds_alternative<enumtype::kGELU>(activation);
  return layer.linear2(layer.dropout(custom != nullptr ? (*custom)(wide) : gelu ? wick::gelu(wide) : wick::relu(wide)));
}

template <class Stack>
void reset_stack(Stack& stack, const Module& layer) {
  stack.layers = stack.register_module("layers", ModuleList());
  for (int64_t i = 0; i < stack.options.num_layers(); ++i) stack.layers->push_back(layer.clone());
  stack.norm = stack.options.norm().clone();
  if (!stack.norm.is_empty()) stack.register_module("norm", stack.norm.ptr());
}

// A norm of unknown type can only start again from the one in the options.
template <class Layer, class Stack>
void reset_stack_parameters(Stack& stack) {
  for (size_t i = 0; i < stack.layers->size(); ++i) stack.layers->template at<Layer>(i).reset_parameters();
  stack.norm = stack.options.norm().clone();
  if (!stack.norm.is_empty()) stack.replace_module("norm", stack.norm.ptr());
}

template <class Stack, class StackOptions, class LayerOptions>
AnyModule stack_or(const AnyModule& custom, const TransformerOptions& options, int64_t layers) {
  if (!custom.is_empty()) return custom.clone();
  const LayerOptions layer = LayerOptions(options.d_model(), options.nhead())
                                 .dim_feedforward(options.dim_feedforward())
                                 .dropout(options.dropout())
                                 .activation(options.activation());
  return AnyModule(Stack(StackOptions(layer, layers).norm(AnyModule(make_norm(options.d_model())))));
}

}  // namespace

TransformerEncoderLayerImpl::TransformerEncoderLayerImpl(int64_t d_model, int64_t nhead)
    : TransformerEncoderLayerImpl(TransformerEncoderLayerOptions(d_model, nhead)) {}

TransformerEncoderLayerImpl::TransformerEncoderLayerImpl(TransformerEncoderLayerOptions given)
    : options(std::move(given)) {
  TransformerEncoderLayerImpl::reset();
}

void TransformerEncoderLayerImpl::reset() {
  self_attn = register_module("self_attn", make_attention(options));
  linear1 = register_module("linear1", Linear(options.d_model(), options.dim_feedforward()));
  dropout = register_module("dropout", Dropout(options.dropout()));
  linear2 = register_module("linear2", Linear(options.dim_feedforward(), options.d_model()));
  norm1 = register_module("norm1", make_norm(options.d_model()));
  norm2 = register_module("norm2", make_norm(options.d_model()));
  dropout1 = register_module("dropout1", Dropout(options.dropout()));
  dropout2 = register_module("dropout2", Dropout(options.dropout()));
}

void TransformerEncoderLayerImpl::reset_parameters() {
  self_attn->_reset_parameters();
  for (Linear layer : {linear1, linear2}) layer->reset_parameters();
  for (LayerNorm layer : {norm1, norm2}) layer->reset_parameters();
}

Tensor TransformerEncoderLayerImpl::forward(const Tensor& src, const Tensor& src_mask,
                                            const Tensor& src_key_padding_mask) {
  const Tensor x = norm1(src + dropout1(attend(self_attn, src, src, src_mask, src_key_padding_mask)));
  return norm2(x + dropout2(feed_forward(*this, x)));
}

TransformerDecoderLayerImpl::TransformerDecoderLayerImpl(int64_t d_model, int64_t nhead)
    : TransformerDecoderLayerImpl(TransformerDecoderLayerOptions(d_model, nhead)) {}

TransformerDecoderLayerImpl::TransformerDecoderLayerImpl(TransformerDecoderLayerOptions given)
    : options(std::move(given)) {
  TransformerDecoderLayerImpl::reset();
}

void TransformerDecoderLayerImpl::reset() {
  self_attn = register_module("self_attn", make_attention(options));
  multihead_attn = register_module("multihead_attn", make_attention(options));
  linear1 = register_module("linear1", Linear(options.d_model(), options.dim_feedforward()));
  dropout = register_module("dropout", Dropout(options.dropout()));
  linear2 = register_module("linear2", Linear(options.dim_feedforward(), options.d_model()));
  norm1 = register_module("norm1", make_norm(options.d_model()));
  norm2 = register_module("norm2", make_norm(options.d_model()));
  norm3 = register_module("norm3", make_norm(options.d_model()));
  dropout1 = register_module("dropout1", Dropout(options.dropout()));
  dropout2 = register_module("dropout2", Dropout(options.dropout()));
  dropout3 = register_module("dropout3", Dropout(options.dropout()));
}

void TransformerDecoderLayerImpl::reset_parameters() {
  for (MultiheadAttention layer : {self_attn, multihead_attn}) layer->_reset_parameters();
  for (Linear layer : {linear1, linear2}) layer->reset_parameters();
  for (LayerNorm layer : {norm1, norm2, norm3}) layer->reset_parameters();
}

Tensor TransformerDecoderLayerImpl::forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask,
                                            const Tensor& memory_mask, const Tensor& tgt_key_padding_mask,
                                            const Tensor& memory_key_padding_mask) {
  Tensor x = norm1(tgt + dropout1(attend(self_attn, tgt, tgt, tgt_mask, tgt_key_padding_mask)));
  x = norm2(x + dropout2(attend(multihead_attn, x, memory, memory_mask, memory_key_padding_mask)));
  return norm3(x + dropout3(feed_forward(*this, x)));
}

TransformerEncoderOptions::TransformerEncoderOptions(const TransformerEncoderLayerOptions& layer_options,
                                                     int64_t num_layers)
    : TransformerEncoderOptions(TransformerEncoderLayer(layer_options), num_layers) {}

TransformerEncoderImpl::TransformerEncoderImpl(TransformerEncoderLayer encoder_layer, int64_t num_layers)
    : TransformerEncoderImpl(TransformerEncoderOptions(std::move(encoder_layer), num_layers)) {}

TransformerEncoderImpl::TransformerEncoderImpl(TransformerEncoderOptions given) : options(std::move(given)) {
  TransformerEncoderImpl::reset();
}

void TransformerEncoderImpl::reset() { reset_stack(*this, *options.encoder_layer()); }

void TransformerEncoderImpl::reset_parameters() { reset_stack_parameters<TransformerEncoderLayerImpl>(*this); }

Tensor TransformerEncoderImpl::forward(const Tensor& src, const Tensor& src_mask, const Tensor& src_key_padding_mask) {
  Tensor x = src;
  for (size_t i = 0; i < layers->size(); ++i) {
    x = layers->at<TransformerEncoderLayerImpl>(i).forward(x, src_mask, src_key_padding_mask);
  }
  return norm.is_empty() ? x : norm.forward(x);
}

TransformerDecoderOptions::TransformerDecoderOptions(const TransformerDecoderLayerOptions& layer_options,
                                                     int64_t num_layers)
    : TransformerDecoderOptions(TransformerDecoderLayer(layer_options), num_layers) {}

TransformerDecoderImpl::TransformerDecoderImpl(TransformerDecoderLayer decoder_layer, int64_t num_layers)
    : TransformerDecoderImpl(TransformerDecoderOptions(std::move(decoder_layer), num_layers)) {}

TransformerDecoderImpl::TransformerDecoderImpl(TransformerDecoderOptions given) : options(std::move(given)) {
  TransformerDecoderImpl::reset();
}

void TransformerDecoderImpl::reset() { reset_stack(*this, *options.decoder_layer()); }

void TransformerDecoderImpl::reset_parameters() { reset_stack_parameters<TransformerDecoderLayerImpl>(*this); }

Tensor TransformerDecoderImpl::forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask,
                                       const Tensor& memory_mask, const Tensor& tgt_key_padding_mask,
                                       const Tensor& memory_key_padding_mask) {
  Tensor x = tgt;
  for (size_t i = 0; i < layers->size(); ++i) {
    x = layers->at<TransformerDecoderLayerImpl>(i).forward(x, memory, tgt_mask, memory_mask, tgt_key_padding_mask,
                                                           memory_key_padding_mask);
  }
  return norm.is_empty() ? x : norm.forward(x);
}

TransformerImpl::TransformerImpl(TransformerOptions given) : options(std::move(given)) { TransformerImpl::reset(); }

void TransformerImpl::reset() {
  encoder = stack_or<TransformerEncoder, TransformerEncoderOptions, TransformerEncoderLayerOptions>(
      options.custom_encoder(), options, options.num_encoder_layers());
  decoder = stack_or<TransformerDecoder, TransformerDecoderOptions, TransformerDecoderLayerOptions>(
      options.custom_decoder(), options, options.num_decoder_layers());
  register_module("encoder", encoder.ptr());
  register_module("decoder", decoder.ptr());
  reset_parameters();
}

void TransformerImpl::reset_parameters() {
  for (const Tensor& parameter : parameters()) {
    if (parameter.dim() > 1) wick::nn::init::xavier_uniform_(parameter);
  }
}

Tensor TransformerImpl::forward(const Tensor& src, const Tensor& tgt, const Tensor& src_mask, const Tensor& tgt_mask,
                                const Tensor& memory_mask, const Tensor& src_key_padding_mask,
                                const Tensor& tgt_key_padding_mask, const Tensor& memory_key_padding_mask) {
  const Tensor memory = encoder.forward(src, src_mask, src_key_padding_mask);
  return decoder.forward(tgt, memory, tgt_mask, memory_mask, tgt_key_padding_mask, memory_key_padding_mask);
}

Tensor TransformerImpl::generate_square_subsequent_mask(int64_t size) {
  return wick::triu(wick::full({size, size}, -HUGE_VAL), 1);
}

}  // namespace torch::nn
