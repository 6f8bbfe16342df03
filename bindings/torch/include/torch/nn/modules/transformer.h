// Stacks of transformer layers, and the whole encoder-decoder.
#pragma once

#include "torch/nn/modules/container/modulelist.h"
#include "torch/nn/modules/transformerlayer.h"

namespace torch::nn {

/// The layer to copy, how many copies to stack, and a norm that may follow them.
struct TransformerEncoderOptions {
  TransformerEncoderOptions(TransformerEncoderLayer encoder_layer, int64_t num_layers)
      : encoder_layer_(std::move(encoder_layer)), num_layers_(num_layers) {}
  TransformerEncoderOptions(const TransformerEncoderLayerOptions& layer_options, int64_t num_layers)
      : TransformerEncoderOptions(TransformerEncoderLayer(layer_options), num_layers) {}
  TORCH_ARG(TransformerEncoderLayer, encoder_layer);
  TORCH_ARG(int64_t, num_layers);
  TORCH_ARG(AnyModule, norm);
};

/// The same for a decoder.
struct TransformerDecoderOptions {
  TransformerDecoderOptions(TransformerDecoderLayer decoder_layer, int64_t num_layers)
      : decoder_layer_(std::move(decoder_layer)), num_layers_(num_layers) {}
  TransformerDecoderOptions(const TransformerDecoderLayerOptions& layer_options, int64_t num_layers)
      : TransformerDecoderOptions(TransformerDecoderLayer(layer_options), num_layers) {}
  TORCH_ARG(TransformerDecoderLayer, decoder_layer);
  TORCH_ARG(int64_t, num_layers);
  TORCH_ARG(AnyModule, norm);
};

/// The shape of both stacks of a Transformer.
struct TransformerOptions {
  TransformerOptions() = default;
  TransformerOptions(int64_t d_model, int64_t nhead, int64_t num_encoder_layers = 6, int64_t num_decoder_layers = 6)
      : d_model_(d_model),
        nhead_(nhead),
        num_encoder_layers_(num_encoder_layers),
        num_decoder_layers_(num_decoder_layers) {}
  TORCH_ARG(int64_t, d_model) = 512;
  TORCH_ARG(int64_t, nhead) = 8;
  TORCH_ARG(int64_t, num_encoder_layers) = 6;
  TORCH_ARG(int64_t, num_decoder_layers) = 6;
  TORCH_ARG(int64_t, dim_feedforward) = 2048;
  TORCH_ARG(double, dropout) = 0.1;
  TORCH_ARG(activation_t, activation) = kReLU;
  TORCH_ARG(AnyModule, custom_encoder);
  TORCH_ARG(AnyModule, custom_decoder);
};

/// Clones of one layer, and then a clone of the norm if there is one.
template <class Derived, class Options, class Layer>
class TransformerStackBase : public Cloneable<Derived> {
 public:
  TransformerStackBase(Layer layer, int64_t num_layers) : TransformerStackBase(Options(std::move(layer), num_layers)) {}
  explicit TransformerStackBase(Options given) : options(std::move(given)) { TransformerStackBase::reset(); }

  void reset() override;
  void reset_parameters();

  Options options;
  ModuleList layers = nullptr;
  AnyModule norm;
};

/// Such a stack of encoder layers.
class TransformerEncoderImpl
    : public TransformerStackBase<TransformerEncoderImpl, TransformerEncoderOptions, TransformerEncoderLayer> {
 public:
  using TransformerStackBase::TransformerStackBase;
  Tensor forward(const Tensor& src, const Tensor& src_mask = {}, const Tensor& src_key_padding_mask = {});

 protected:
  FORWARD_HAS_DEFAULT_ARGS({1, AnyValue(Tensor())}, {2, AnyValue(Tensor())})
};
TORCH_MODULE(TransformerEncoder);

/// The same for decoder layers.
class TransformerDecoderImpl
    : public TransformerStackBase<TransformerDecoderImpl, TransformerDecoderOptions, TransformerDecoderLayer> {
 public:
  using TransformerStackBase::TransformerStackBase;
  Tensor forward(const Tensor& tgt, const Tensor& memory, const Tensor& tgt_mask = {}, const Tensor& memory_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {});

 protected:
  FORWARD_HAS_DEFAULT_ARGS({2, AnyValue(Tensor())}, {3, AnyValue(Tensor())}, {4, AnyValue(Tensor())},
                           {5, AnyValue(Tensor())})
};
TORCH_MODULE(TransformerDecoder);

/// An encoder and a decoder, each ending in a LayerNorm.
class TransformerImpl : public Cloneable<TransformerImpl> {
 public:
  explicit TransformerImpl(TransformerOptions given) : options(std::move(given)) { TransformerImpl::reset(); }

  void reset() override;
  /// Draws all matrices by Xavier's rule.
  void reset_parameters();
  Tensor forward(const Tensor& src, const Tensor& tgt, const Tensor& src_mask = {}, const Tensor& tgt_mask = {},
                 const Tensor& memory_mask = {}, const Tensor& src_key_padding_mask = {},
                 const Tensor& tgt_key_padding_mask = {}, const Tensor& memory_key_padding_mask = {});
  /// Minus infinity above the diagonal, and zeros elsewhere.
  static Tensor generate_square_subsequent_mask(int64_t size);

  TransformerOptions options;
  AnyModule encoder, decoder;

 protected:
  FORWARD_HAS_DEFAULT_ARGS({2, AnyValue(Tensor())}, {3, AnyValue(Tensor())}, {4, AnyValue(Tensor())},
                           {5, AnyValue(Tensor())}, {6, AnyValue(Tensor())}, {7, AnyValue(Tensor())})
};
TORCH_MODULE(Transformer);

}  // namespace torch::nn
