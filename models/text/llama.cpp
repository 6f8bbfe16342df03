// Llama: rotary positions, RMS norm, keys that several heads share, and a gated MLP.
#include "wick/models/llama.h"

namespace wick::models {

LlamaParts::LlamaParts(const Config& config, const LlamaBiases& with_biases)
    : vocab_size(config.size("vocab_size", 32000)),
      context(config.size("max_position_embeddings", 2048)),
      depth(config.size("num_hidden_layers", 32)),
      width(config.size("hidden_size", 4096)),
      inner(config.size("intermediate_size", 11008)),
      heads(config.size("num_attention_heads", 32)),
      key_heads(config.size("num_key_value_heads", heads)),
      head_size(config.size("head_dim", width / heads)),
      eps(config.positive("rms_norm_eps", 1e-6)),
      dropout(config.probability("attention_dropout", 0)),
      biases(with_biases) {
  config.require(heads % key_heads == 0, heads, " heads cannot share ", key_heads, " key heads");
}

Attention LlamaParts::attention(const Scope& layer, const Rotary& rotary) const {
  const Scope at = layer / "self_attn";
  return {.query = at.linear("q_proj", width, heads * head_size, {.bias = biases.query_key_value}),
          .key = at.linear("k_proj", width, key_heads * head_size, {.bias = biases.query_key_value}),
          .value = at.linear("v_proj", width, key_heads * head_size, {.bias = biases.query_key_value}),
          .output = at.linear("o_proj", heads * head_size, width, {.bias = biases.output}),
          .dropout = at.dropout("dropout", dropout),
          .head_size = head_size,
          .causal = true,
          .rotary = rotary};
}

Mlp LlamaParts::mlp(const Scope& layer, Activation activation) const {
  const Scope at = layer / "mlp";
  return {.gate = at.linear("gate_proj", width, inner, {.bias = biases.mlp}),
          .up = at.linear("up_proj", width, inner, {.bias = biases.mlp}),
          .down = at.linear("down_proj", inner, width, {.bias = biases.mlp}),
          .activation = activation};
}

void LlamaDecoder::build(const Scope& at, const Config& config, const LlamaParts& llama, const Amend& amend) {
  const Rotary rotary = Rotary::read(config, llama.head_size, llama.context);
  const Activation activation = config.activation("hidden_act", Activation::kSilu);
  is_batch_invariant = true;
  vocab_size = llama.vocab_size;
  context = rotary.context();

  const Scope body = at.body("model");
  body.ignore("*.inv_freq");  // older files hold the rotary frequencies
  if (config.flag("tie_word_embeddings", false)) (body / "embed_tokens").tie(at / "lm_head");
  embedding = body.embedding("embed_tokens", vocab_size, llama.width);
  for (int64_t i = 0; i < llama.depth; ++i) {
    const Scope place = body / "layers" / i;
    TransformerLayer layer{.attention = llama.attention(place, rotary),
                           .mlp = llama.mlp(place, activation),
                           .attention_norm = place.rms_norm("input_layernorm", llama.width, llama.eps),
                           .mlp_norm = place.rms_norm("post_attention_layernorm", llama.width, llama.eps)};
    if (amend) amend(layer.attention, place / "self_attn", i);
    layers.emplace_back(std::move(layer));
  }
  norm = body.rms_norm("norm", llama.width, llama.eps);
  head = at.linear("lm_head", llama.width, vocab_size, {.bias = false});
}

namespace {

struct Llama final : LlamaDecoder {
  Llama(const Scope& at, const Config& config) {
    const bool bias = config.flag("attention_bias", false);
    const LlamaParts llama(config, {.query_key_value = bias, .output = bias, .mlp = config.flag("mlp_bias", false)});
    require_full_attention(config, llama.context);
    build(at, config, llama);
  }
};

}  // namespace

constinit const Architecture kLlama = Architecture::of<Llama>("llama", "LlamaForCausalLM");

}  // namespace wick::models
