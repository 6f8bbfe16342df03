// Attention, on the steps of wick's own, and the layers and stacks that call it and the other children that they show.
#include "torch/nn/modules/transformer.h"

#include <cmath>

#include "bindings/torch/nn/layer.h"
#include "nn/steps.h"
#include "wick/nn/init.h"

namespace torch::nn {
namespace {

wick::nn::MultiheadAttentionOptions native(const MultiheadAttentionOptions& options) {
  return {options.dropout(),     options.bias(),         false, options.kdim(), options.vdim(),
          options.add_bias_kv(), options.add_zero_attn()};
}

const Module& layer_of(const TransformerEncoderOptions& options) { return *options.encoder_layer(); }
const Module& layer_of(const TransformerDecoderOptions& options) { return *options.decoder_layer(); }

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

template <class Stack, class StackOptions>
AnyModule stack_or(const AnyModule& custom, const TransformerOptions& options, int64_t layers) {
  if (!custom.is_empty()) return custom.clone();
  const auto layer = TransformerEncoderLayerOptions(options.d_model(), options.nhead())
                         .dim_feedforward(options.dim_feedforward())
                         .dropout(options.dropout())
                         .activation(options.activation());
  return AnyModule(Stack(StackOptions(layer, layers).norm(AnyModule(make_norm(options.d_model())))));
}

}  // namespace

MultiheadAttentionImpl::MultiheadAttentionImpl(const MultiheadAttentionOptions& given)
    : Cloneable("torch::nn::MultiheadAttention"), options(given) {
  MultiheadAttentionImpl::reset();
}

void MultiheadAttentionImpl::reset() {
  const int64_t width = options.embed_dim();
  static_cast<AttentionWeights&>(*this) = wick::nn::new_attention_weights(width, options.num_heads(), native(options));
  for (const auto& [name, weight] : wick::nn::named_attention_weights(*this)) register_parameter(name, weight);
  head_dim = width / options.num_heads();
  out_proj = register_module("out_proj", Linear(LinearOptions(width, width).bias(options.bias())));
  _reset_parameters();
}

void MultiheadAttentionImpl::_reset_parameters() {
  wick::nn::draw_attention_weights(*this);
  if (options.bias()) wick::nn::init::zeros_(out_proj->bias);
}

std::shared_ptr<wick::nn::Module> MultiheadAttentionImpl::native_layer() const {
  const std::shared_ptr<wick::nn::Module> child = get_submodule("out_proj");
  const auto projection =
      std::dynamic_pointer_cast<wick::nn::Layer>(child->native_layer() ? child->native_layer() : child);
  if (typeid(*this) != typeid(MultiheadAttentionImpl) || !projection) return nullptr;
  return std::make_shared<wick::nn::MultiheadAttention>(*this, projection, options.num_heads(), native(options));
}

std::tuple<Tensor, Tensor> MultiheadAttentionImpl::forward(const Tensor& query, const Tensor& key, const Tensor& value,
                                                           const Tensor& key_padding_mask, bool need_weights,
                                                           const Tensor& attn_mask, bool average_attn_weights) {
  const wick::nn::AttentionContext context{attn_mask, key_padding_mask};
  Tensor out;
  Tensor weights;
  if (auto* other = static_cast<wick::nn::MultiheadAttention*>(stand_in())) {
    if (!need_weights) return {other->forward(query, key, value, context), Tensor()};
    std::tie(out, weights) = other->forward_with_weights(query, key, value, context);
  } else {
    const auto project = [this](const std::vector<Tensor>& inputs) { return wick::nn::project_inputs(*this, inputs); };
    const wick::nn::detail::AttentionCall call{*this,         options.num_heads(), native(options),
                                               is_training(), need_weights,        project};
    std::tie(out, weights) = call.run(query, key, value, context);
    out = out_proj(out);
  }
  if (!need_weights) return {out, Tensor()};
  if (average_attn_weights) weights = wick::mean(weights, 1);
  return {out, query.dim() == 2 ? weights[0] : weights};
}

template <class Derived>
void TransformerLayerBase<Derived>::reset() {
  constexpr bool kDecodes = std::is_same_v<Derived, TransformerDecoderLayerImpl>;
  const int64_t width = options.d_model();
  const auto attention = MultiheadAttentionOptions(width, options.nhead()).dropout(options.dropout());
  self_attn = this->register_module("self_attn", MultiheadAttention(attention));
  if (kDecodes) multihead_attn = this->register_module("multihead_attn", MultiheadAttention(attention));
  linear1 = this->register_module("linear1", Linear(width, options.dim_feedforward()));
  dropout = this->register_module("dropout", Dropout(options.dropout()));
  linear2 = this->register_module("linear2", Linear(options.dim_feedforward(), width));
  norm1 = this->register_module("norm1", make_norm(width));
  norm2 = this->register_module("norm2", make_norm(width));
  if (kDecodes) norm3 = this->register_module("norm3", make_norm(width));
  dropout1 = this->register_module("dropout1", Dropout(options.dropout()));
  dropout2 = this->register_module("dropout2", Dropout(options.dropout()));
  if (kDecodes) dropout3 = this->register_module("dropout3", Dropout(options.dropout()));
}

template <class Derived>
void TransformerLayerBase<Derived>::reset_parameters() {
  self_attn->_reset_parameters();
  if (multihead_attn) multihead_attn->_reset_parameters();
  for (Linear layer : {linear1, linear2}) layer->reset_parameters();
  for (LayerNorm layer : {norm1, norm2}) layer->reset_parameters();
  if (norm3) norm3->reset_parameters();
}

Tensor TransformerEncoderLayerImpl::forward(const Tensor& src, const Tensor& src_mask,
                                            const Tensor& src_key_padding_mask) {
  const Tensor x = norm1(src + dropout1(attend(self_attn, src, src, src_mask, src_key_padding_mask)));
  return norm2(x + dropout2(feed_forward(*this, x)));
}

Tensor TransformerDecoderLayerImpl::forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask,
                                            const Tensor& memory_mask, const Tensor& tgt_key_padding_mask,
                                            const Tensor& memory_key_padding_mask) {
  Tensor x = norm1(tgt + dropout1(attend(self_attn, tgt, tgt, tgt_mask, tgt_key_padding_mask)));
  x = norm2(x + dropout2(attend(multihead_attn, x, memory, memory_mask, memory_key_padding_mask)));
  return norm3(x + dropout3(feed_forward(*this, x)));
}

template <class Derived, class Options, class Layer>
void TransformerStackBase<Derived, Options, Layer>::reset() {
  layers = this->register_module("layers", ModuleList());
  for (int64_t i = 0; i < options.num_layers(); ++i) layers->push_back(layer_of(options).clone());
  norm = options.norm().clone();
  if (!norm.is_empty()) this->register_module("norm", norm.ptr());
}

// A norm of unknown type can only start again from the one in the options.
template <class Derived, class Options, class Layer>
void TransformerStackBase<Derived, Options, Layer>::reset_parameters() {
  for (size_t i = 0; i < layers->size(); ++i) layers->template at<typename Layer::Impl>(i).reset_parameters();
  norm = options.norm().clone();
  if (!norm.is_empty()) this->replace_module("norm", norm.ptr());
}

Tensor TransformerEncoderImpl::forward(const Tensor& src, const Tensor& src_mask, const Tensor& src_key_padding_mask) {
  Tensor x = src;
  for (size_t i = 0; i < layers->size(); ++i) {
    x = layers->at<TransformerEncoderLayerImpl>(i).forward(x, src_mask, src_key_padding_mask);
  }
  return norm.is_empty() ? x : norm.forward(x);
}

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

void TransformerImpl::reset() {
  encoder = stack_or<TransformerEncoder, TransformerEncoderOptions>(options.custom_encoder(), options,
                                                                    options.num_encoder_layers());
  decoder = stack_or<TransformerDecoder, TransformerDecoderOptions>(options.custom_decoder(), options,
                                                                    options.num_decoder_layers());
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

template class TransformerLayerBase<TransformerEncoderLayerImpl>;
template class TransformerStackBase<TransformerEncoderImpl, TransformerEncoderOptions, TransformerEncoderLayer>;
template class TransformerLayerBase<TransformerDecoderLayerImpl>;
template class TransformerStackBase<TransformerDecoderImpl, TransformerDecoderOptions, TransformerDecoderLayer>;

}  // namespace torch::nn
