// Offers the modules and their initialization.
#include "wick/nn.h"

#include "tests/interop/server/bind.h"
#include "wick/modes.h"

namespace wick::interop {

using namespace nn;

READ_ENUM(init::FanMode, "fan_in, fan_out")
READ_ENUM(KeyValueCache::Mode, "append, fixed")
READ_OPTIONS(LinearOptions, bias)
READ_OPTIONS(EmbeddingOptions, padding_idx)
READ_OPTIONS(ConvOptions, stride, padding, dilation, groups, bias, padding_mode, same_padding)
READ_OPTIONS(ConvTransposeOptions, stride, padding, output_padding, groups, bias, dilation)
READ_OPTIONS(LayerNormOptions, eps, elementwise_affine, bias)
READ_OPTIONS(RMSNormOptions, eps, elementwise_affine)
READ_OPTIONS(GroupNormOptions, eps, affine)
READ_OPTIONS(BatchNormOptions, eps, momentum, affine, track_running_stats, average_first)
READ_OPTIONS(MaxPoolOptions, stride, padding, dilation, ceil_mode)
READ_OPTIONS(AvgPoolOptions, stride, padding, ceil_mode, count_include_pad)
READ_OPTIONS(AttentionContext, attn_mask, key_padding_mask, is_causal, queries, keys, cache, weights)
READ_OPTIONS(MultiheadAttentionOptions, dropout, bias, batch_first, kdim, vdim, add_bias_kv, add_zero_attn)
READ_OPTIONS(RecurrentOptions, num_layers, nonlinearity, bias, batch_first, dropout, bidirectional, proj_size)
READ_OPTIONS(RecurrentState, h, c)
READ_OPTIONS(TransformerLayerOptions, dim_feedforward, dropout, activation, layer_norm_eps, batch_first, norm_first,
             bias)
READ_OPTIONS(TransformerOptions, num_layers, layer, final_norm)

// The server keeps the ownership.
READ(std::shared_ptr<Layer>) { return {std::shared_ptr<void>(), &held<Layer>(value)}; }

namespace {

using Layers = ModuleList<Layer>;
using EncoderCache = std::vector<KeyValueCache>;

#define PLAIN(Class) CLASS(Class, )
#define MODULE(name) METHOD(Module, name)

void define_layers() {
  EACH(PLAIN, Identity, ReLU, ReLU6, SiLU, SELU, Mish, Tanh, Sigmoid, Hardsigmoid, Hardswish, Sequential);
  CLASS(Flatten, int64_t, int64_t);
  CLASS(GELU, std::string);
  CLASS(LeakyReLU, double);
  CLASS(ELU, double);
  CLASS(Softplus, double, double);
  CLASS(Softmax, int64_t);
  CLASS(LogSoftmax, int64_t);
  CLASS(Linear, int64_t, int64_t, LinearOptions);
  CLASS(Embedding, int64_t, int64_t, EmbeddingOptions);
  CLASS(Dropout, double);
  CLASS(Dropout2d, double);
  CLASS(LayerNorm, Shape, LayerNormOptions);
  CLASS(RMSNorm, Shape, RMSNormOptions);
  CLASS(GroupNorm, int64_t, int64_t, GroupNormOptions);
  CLASS(BatchNorm1d, int64_t, BatchNormOptions);
  CLASS(BatchNorm2d, int64_t, BatchNormOptions);
}

void define_image_layers() {
  CLASS(Conv1d, int64_t, int64_t, Shape, ConvOptions);
  CLASS(Conv2d, int64_t, int64_t, Shape, ConvOptions);
  CLASS(ConvTranspose2d, int64_t, int64_t, Shape, ConvTransposeOptions);
  CLASS(MaxPool1d, Shape, MaxPoolOptions);
  CLASS(MaxPool2d, Shape, MaxPoolOptions);
  CLASS(AvgPool1d, Shape, AvgPoolOptions);
  CLASS(AvgPool2d, Shape, AvgPoolOptions);
  CLASS(AdaptiveAvgPool1d, Shape);
  CLASS(AdaptiveAvgPool2d, Shape);
  CLASS(AdaptiveMaxPool2d, Shape);
  CLASS(Unfold, Shape, WindowOptions);
  CLASS(Fold, Shape, Shape, WindowOptions);
  CLASS(Upsample, InterpolateOptions);
}

void define_transformers() {
  CLASS(MultiheadAttention, int64_t, int64_t, MultiheadAttentionOptions);
  CLASS(TransformerEncoderLayer, int64_t, int64_t, TransformerLayerOptions);
  CLASS(TransformerDecoderLayer, int64_t, int64_t, TransformerLayerOptions);
  CLASS(TransformerEncoder, int64_t, int64_t, TransformerOptions);
  CLASS(TransformerDecoder, int64_t, int64_t, TransformerOptions);
  METHOD(MultiheadAttention, forward);
  METHOD(TransformerEncoderLayer, forward);
  METHOD(TransformerDecoderLayer, forward);
  METHOD(TransformerEncoder, forward);
  METHOD(TransformerDecoder, forward);
  CLASS(KeyValueCache, KeyValueCache::Mode);
  METHOD(KeyValueCache, select);
  EACH(PLAIN, EncoderCache, DecoderCache);
}

// Their results come as a list: the output if there is one, h, and c or None.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define RECURRENT(Class)                                                                            \
  CLASS(Class, int64_t, int64_t, RecurrentOptions);                                                 \
  CLASS(Class##Cell, int64_t, int64_t, RecurrentOptions);                                           \
  bind(#Class ".forward", [](Class& self, const Tensor& x, const RecurrentState& state) {           \
    const auto [y, last] = self.forward(x, state);                                                  \
    return std::vector{y, last.h, last.c};                                                          \
  });                                                                                               \
  bind(#Class "Cell.forward", [](Class##Cell& self, const Tensor& x, const RecurrentState& state) { \
    const RecurrentState next = self.forward(x, state);                                             \
    return std::vector{next.h, next.c};                                                             \
  })
// NOLINTEND(bugprone-macro-parentheses)

}  // namespace

void define_nn() {
  EACH(MODULE, named_parameters, parameters, named_buffers, state_dict, train, eval, zero_grad, requires_grad_, to);
  bind("Module.load_state_dict", [](Module& self, const NamedTensors& state, bool strict) {
    const IncompatibleKeys keys = self.load_state_dict(state, strict);
    return Values{pack(keys.missing_keys), pack(keys.unexpected_keys)};
  });
  METHOD(Layer, forward);
  METHOD(Layer, forward_with);
  METHOD_OF(Sequential, push_back, std::shared_ptr<Layer>);
  bind("ModuleList", [] { return keep(new Held<Layers>()); });
  bind("ModuleList.push_back", [](Layers& self, const std::shared_ptr<Layer>& layer) { self.push_back(layer); });
  bind("set_grad_enabled", [](bool enabled) {
    static std::optional<NoGradGuard> guard;
    enabled ? guard.reset() : void(guard.emplace());
  });
  define_layers();
  define_image_layers();
  define_transformers();
  EACH(RECURRENT, RNN, LSTM, GRU);
  EACH(FUNCTION, nn::init::calculate_gain, nn::init::constant_, nn::init::zeros_, nn::init::ones_, nn::init::eye_,
       nn::init::dirac_, nn::init::uniform_, nn::init::normal_, nn::init::trunc_normal_, nn::init::xavier_uniform_,
       nn::init::xavier_normal_, nn::init::kaiming_uniform_, nn::init::kaiming_normal_, nn::init::orthogonal_,
       nn::init::sparse_);
}

}  // namespace wick::interop
