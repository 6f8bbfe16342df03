// GPT-2: learned positions, LayerNorm, and one projection for queries, keys and values.
#include "wick/models/decoder.h"

namespace wick::models {
namespace {

TransformerLayer gpt2_layer(const Scope& at, const Config& config, int64_t width) {
  const int64_t heads = config.size("num_attention_heads", config.size("n_head", 12));
  const int64_t inner = config.size("n_inner", 4 * width);
  const double eps = config.positive("layer_norm_epsilon", 1e-5);
  config.require(width % heads == 0, "the width ", width, " cannot be cut evenly into ", heads, " heads");
  const auto projection = [&](const char* name, int64_t inputs, int64_t outputs) {
    return at.linear(name, inputs, outputs, {.transposed = true});
  };

  TransformerLayer layer;
  layer.attention_norm = at.layer_norm("ln_1", width, eps);
  layer.attention = {.query_key_value = projection("attn.c_attn", width, 3 * width),
                     .output = projection("attn.c_proj", width, width),
                     .dropout = at.dropout("attn.attn_dropout", config.probability("attn_pdrop", 0.1)),
                     .head_size = width / heads,
                     .causal = true};
  layer.mlp_norm = at.layer_norm("ln_2", width, eps);
  layer.mlp = {.up = projection("mlp.c_fc", width, inner),
               .down = projection("mlp.c_proj", inner, width),
               .activation = config.activation("activation_function", Activation::kGeluTanh)};
  layer.dropout = at.dropout("mlp.dropout", config.probability("resid_pdrop", 0.1));
  at.ignore("attn.bias");  // older files hold the causal mask
  at.ignore("attn.masked_bias");
  return layer;
}

class Gpt2 final : public Decoder {
 public:
  Gpt2(const Scope& at, const Config& config) {
    // Four sizes also go by Llama's names, which count first.
    const int64_t width = config.size("hidden_size", config.size("n_embd", 768));
    const int64_t depth = config.size("num_hidden_layers", config.size("n_layer", 12));
    context = config.size("max_position_embeddings", config.size("n_positions", 1024));
    is_batch_invariant = true;
    vocab_size = config.size("vocab_size", 50257);
    lora_targets = {"c_attn"};
    require_full_attention(config, context);
    if (!config.flag("scale_attn_weights", true)) config["scale_attn_weights"].refuse();
    config.refuse_if_set("scale_attn_by_inverse_layer_idx");
    config.refuse_if_set("add_cross_attention");

    const Scope body = at.body("transformer");
    if (config.flag("tie_word_embeddings", true)) (body / "wte").tie(at / "lm_head");
    embedding = body.embedding("wte", vocab_size, width);
    positions_ = body.table("wpe", context, width);
    dropout_ = body.dropout("drop", config.probability("embd_pdrop", 0.1));
    for (int64_t i = 0; i < depth; ++i) layers.emplace_back(gpt2_layer(body / "h" / i, config, width));
    norm = body.layer_norm("ln_f", width, config.positive("layer_norm_epsilon", 1e-5));
    head = at.linear("lm_head", width, vocab_size, {.bias = false});
  }

  Tensor embed(const Tensor& tokens, const Pass& pass) override {
    return dropout_(embedding(tokens) + positions_(pass.positions.to(tokens.device())));
  }

 private:
  nn::Slot<nn::Layer> positions_;
  nn::Slot<nn::Dropout> dropout_;
};

}  // namespace

constinit const Architecture kGpt2 = Architecture::of<Gpt2>("gpt2", "GPT2LMHeadModel");

}  // namespace wick::models
