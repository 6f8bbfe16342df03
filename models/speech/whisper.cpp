// Whisper: two convolutions and a transformer encode a window of sound, and a transformer that attends to it writes.
#include "wick/models/speech_network.h"
#include "wick/nn/convolution.h"
#include "wick/ops.h"

namespace wick::models {
namespace {

constexpr double kEps = 1e-5;

// The sizes of the encoder or of the decoder.
struct Sizes {
  Sizes(const Config& config, const std::string& side)
      : width(config.size("d_model", 384)),
        heads(config.size(side + "_attention_heads", 6)),
        inner(config.size(side + "_ffn_dim", 1536)),
        layers(config.size(side + "_layers", 4)),
        activation(config.activation("activation_function", Activation::kGelu)) {
    config.require(width % heads == 0,
                   "a width of " + std::to_string(width) + " cannot have " + std::to_string(heads) + " heads");
  }

  int64_t width, heads, inner, layers;
  Activation activation;
};

Attention make_attention(const Scope& at, const Sizes& sizes, bool causal) {
  return {.query = at.linear("q_proj", sizes.width, sizes.width),
          .key = at.linear("k_proj", sizes.width, sizes.width, {.bias = false}),
          .value = at.linear("v_proj", sizes.width, sizes.width),
          .output = at.linear("out_proj", sizes.width, sizes.width),
          .head_size = sizes.width / sizes.heads,
          .causal = causal};
}

TransformerLayer make_layer(const Scope& at, const Sizes& sizes, bool causal) {
  return {.attention = make_attention(at / "self_attn", sizes, causal),
          .mlp = {.up = at.linear("fc1", sizes.width, sizes.inner),
                  .down = at.linear("fc2", sizes.inner, sizes.width),
                  .activation = sizes.activation},
          .attention_norm = at.layer_norm("self_attn_layer_norm", sizes.width, kEps),
          .mlp_norm = at.layer_norm("final_layer_norm", sizes.width, kEps)};
}

// Attention from the tokens to the sound, whose keys and values are projected once for a window.
struct CrossAttention {
  // [rows, width] as [heads, rows, head size].
  Tensor heads(const Tensor& x) const { return x.view({x.size(0), -1, projections.head_size}).transpose(0, 1); }
  // Each step reads a head's keys and values from end to end, so they are laid out in that order.
  Tensor keys(const Tensor& sound) const { return heads(projections.key(sound)).contiguous(); }
  Tensor values(const Tensor& sound) const { return heads(projections.value(sound)).contiguous(); }

  Tensor operator()(const Tensor& x, const Tensor& keys, const Tensor& values) const {
    const Tensor mixed = attention(heads(projections.query(norm(x))), keys, values);
    return projections.output->forward_with(mixed.transpose(0, 1).flatten(1), {.residual = x});
  }

  Attention projections;
  nn::Slot<nn::Layer> norm;
};

struct SoundEncoder {
  SoundEncoder(const Scope& at, const Sizes& sizes, int64_t bands, int64_t places)
      : first(at.add("conv1", [&] { return nn::Conv1d(bands, sizes.width, 3, {.padding = 1}); })),
        second(at.add("conv2", [&] { return nn::Conv1d(sizes.width, sizes.width, 3, {.stride = 2, .padding = 1}); })),
        positions(at.parameter("embed_positions.weight", {places, sizes.width})),
        norm(at.layer_norm("layer_norm", sizes.width, kEps)) {
    for (int64_t i = 0; i < sizes.layers; ++i) layers.push_back(make_layer(at / "layers" / i, sizes, false));
  }

  // From [frames, bands] to [frames / 2, width].
  Tensor operator()(const Tensor& features) const {
    Tensor x = gelu(second(gelu(first(features.unsqueeze(0).transpose(1, 2)))));
    x = x.squeeze(0).transpose(0, 1).contiguous() + positions;
    const Pass pass{Packing({x.size(0)})};
    for (const TransformerLayer& layer : layers) x = layer(x, pass);
    return norm(x);
  }

  nn::Slot<nn::Layer> first, second;
  Tensor positions;
  std::vector<TransformerLayer> layers;
  nn::Slot<nn::Layer> norm;
};

class Whisper final : public SpeechNetwork {
 public:
  Whisper(const Scope& at, const Config& config) {
    bands = config.size("num_mel_bins", 80);
    stride = 2;
    frames = stride * config.size("max_source_positions", 1500);
    vocab_size = config.size("vocab_size", 51865);
    context = config.size("max_target_positions", 448);
    const Sizes sizes(config, "decoder");
    depth = sizes.layers;

    const Scope body = at.body("model");
    encoder_.emplace(body / "encoder", Sizes(config, "encoder"), bands, frames / stride);
    const Scope decoder = body / "decoder";
    if (config.flag("tie_word_embeddings", true)) (decoder / "embed_tokens").tie(at / "proj_out");
    embedding_ = decoder.embedding("embed_tokens", vocab_size, sizes.width);
    positions_ = decoder.table("embed_positions", context, sizes.width);
    for (int64_t i = 0; i < depth; ++i) {
      const Scope layer = decoder / "layers" / i;
      layers_.push_back(make_layer(layer, sizes, true));
      crossings_.push_back({make_attention(layer / "encoder_attn", sizes, false),
                            layer.layer_norm("encoder_attn_layer_norm", sizes.width, kEps)});
    }
    norm_ = decoder.layer_norm("layer_norm", sizes.width, kEps);
    head_ = at.linear("proj_out", sizes.width, vocab_size, {.bias = false});
  }

  std::vector<Tensor> encode(const Tensor& features) override {
    const Tensor sound = (*encoder_)(features);
    std::vector<Tensor> encoded;
    for (const CrossAttention& cross : crossings_)
      encoded.insert(encoded.end(), {cross.keys(sound), cross.values(sound)});
    return encoded;
  }

  Tensor decode(const Tensor& tokens, Pass pass, const std::vector<Tensor>& encoded) override {
    Tensor x = embedding_(tokens) + positions_(pass.positions.to(tokens.device()));
    for (pass.layer = 0; pass.layer < depth; ++pass.layer) {
      const TransformerLayer& layer = layers_[pass.layer];
      x = layer.attention(layer.attention_norm(x), pass, {.residual = x});
      x = crossings_[pass.layer](x, encoded.at(2 * pass.layer), encoded.at(2 * pass.layer + 1));
      x = layer.mlp(layer.mlp_norm(x), {.residual = x});
    }
    return head_(norm_(x.narrow(0, x.size(0) - 1, 1)));
  }

 private:
  std::optional<SoundEncoder> encoder_;
  nn::Slot<nn::Layer> embedding_, positions_;
  std::vector<TransformerLayer> layers_;
  std::vector<CrossAttention> crossings_;  // each runs between the two halves of its layer
  nn::Slot<nn::Layer> norm_, head_;
};

}  // namespace

constinit const Architecture kWhisper = Architecture::of<Whisper>("whisper", "WhisperForConditionalGeneration");

}  // namespace wick::models
