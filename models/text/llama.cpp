// Llama: rotary positions, RMS norm, keys that several heads share, and a gated MLP.
#include "wick/models/decoder.h"

namespace wick::models {
namespace {

class Llama final : public Decoder {
 public:
  Llama(const Scope& at, const Config& config) {
    vocab_size = config.size("vocab_size", 32000);
    context = config.size("max_position_embeddings", 2048);
    const int64_t width = config.size("hidden_size", 4096);
    const int64_t inner = config.size("intermediate_size", 11008);
    const int64_t heads = config.size("num_attention_heads", 32);
    const int64_t key_heads = config.size("num_key_value_heads", heads);
    const int64_t head_size = config.size("head_dim", width / heads);
    const double eps = config.positive("rms_norm_eps", 1e-6);
    const ProjectionOptions in_attention{.bias = config.flag("attention_bias", false)};
    const ProjectionOptions in_mlp{.bias = config.flag("mlp_bias", false)};
    const Rotary rotary = Rotary::read(config, head_size, context);
    config.require(heads % key_heads == 0,
                   std::to_string(heads) + " heads cannot share " + std::to_string(key_heads) + " key heads");
    require_full_attention(config, context);

    const Scope body = at.body("model");
    body.ignore("*.inv_freq");  // older files hold the rotary frequencies
    if (config.flag("tie_word_embeddings", false)) (body / "embed_tokens").tie(at / "lm_head");
    embedding = body.embedding("embed_tokens", vocab_size, width);
    for (int64_t i = 0; i < config.size("num_hidden_layers", 32); ++i) {
      const Scope layer = body / "layers" / i;
      const Scope attention = layer / "self_attn";
      layers.emplace_back(TransformerLayer{
          .attention = {.query = attention.linear("q_proj", width, heads * head_size, in_attention),
                        .key = attention.linear("k_proj", width, key_heads * head_size, in_attention),
                        .value = attention.linear("v_proj", width, key_heads * head_size, in_attention),
                        .output = attention.linear("o_proj", heads * head_size, width, in_attention),
                        .dropout = attention.dropout("dropout", config.probability("attention_dropout", 0)),
                        .head_size = head_size,
                        .causal = true,
                        .rotary = rotary},
          .mlp = {.gate = layer.linear("mlp.gate_proj", width, inner, in_mlp),
                  .up = layer.linear("mlp.up_proj", width, inner, in_mlp),
                  .down = layer.linear("mlp.down_proj", inner, width, in_mlp),
                  .activation = config.activation("hidden_act", Activation::kSilu)},
          .attention_norm = layer.rms_norm("input_layernorm", width, eps),
          .mlp_norm = layer.rms_norm("post_attention_layernorm", width, eps)});
    }
    norm = body.rms_norm("norm", width, eps);
    head = at.linear("lm_head", width, vocab_size, {.bias = false});
  }
};

}  // namespace

constinit const Architecture kLlama = Architecture::of<Llama>("llama", "LlamaForCausalLM");

}  // namespace wick::models
