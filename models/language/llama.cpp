// Llama: rotary positions, RMS norm, keys that several heads share, and a gated feed-forward block.
#include <cmath>
#include <numbers>

#include "models/language/decoder.h"
#include "runtime/fail.h"

namespace wick::models {
namespace {

// The angle of each pair of features for one step of position. They are rounded to float32 where Transformers rounds
// them, since a late position multiplies any difference.
Tensor rotary_frequencies(const LanguageModelConfig& config) {
  const RopeScaling& scaling = config.rope_scaling;
  std::vector<float> frequencies;
  for (int64_t i = 0; i < config.head_size; i += 2) {
    const float exponent = static_cast<float>(i) / static_cast<float>(config.head_size);
    const double plain = 1 / std::pow(static_cast<float>(config.rope_theta), exponent);
    // Llama 3 keeps the frequencies that turn often within the context that it was first trained on.
    const double turns = static_cast<double>(scaling.original_context) * plain / (2 * std::numbers::pi);
    const double kept =
        std::clamp((turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor), 0.0, 1.0);
    frequencies.push_back(static_cast<float>(kept * plain + (1 - kept) * plain / scaling.factor));
  }
  return tensor(frequencies);
}

class LlamaBlock final : public Block {
 public:
  LlamaBlock(const LanguageModelConfig& config, int64_t layer, Weights& weights) : config_(config), layer_(layer) {
    const std::string name = concat("model.layers.", layer, ".");
    const int64_t width = config.hidden_size;
    const int64_t queries = config.heads * config.head_size;
    const int64_t keys = config.key_value_heads * config.head_size;
    const auto attn = std::make_shared<Group>();
    const auto mlp = std::make_shared<Group>();
    const auto in_attn = [&](const std::string& part, int64_t inputs, int64_t outputs) {
      return attn->add(part, weights.linear(concat(name, "self_attn.", part), inputs, outputs, config.attention_bias));
    };
    const auto in_mlp = [&](const std::string& part, int64_t inputs, int64_t outputs) {
      return mlp->add(part, weights.linear(concat(name, "mlp.", part), inputs, outputs, config.mlp_bias));
    };
    q_proj_ = in_attn("q_proj", width, queries);
    k_proj_ = in_attn("k_proj", width, keys);
    v_proj_ = in_attn("v_proj", width, keys);
    o_proj_ = in_attn("o_proj", queries, width);
    add("self_attn", attn);
    gate_proj_ = in_mlp("gate_proj", width, config.intermediate_size);
    up_proj_ = in_mlp("up_proj", width, config.intermediate_size);
    down_proj_ = in_mlp("down_proj", config.intermediate_size, width);
    add("mlp", mlp);
    attn_norm_ = add("input_layernorm", weights.norm(name + "input_layernorm"));
    mlp_norm_ = add("post_attention_layernorm", weights.norm(name + "post_attention_layernorm"));
  }

  Tensor forward(const Tensor& input, const Pass& pass) override {
    const auto heads = [this](const Tensor& x) { return x.view({x.size(0), -1, config_.head_size}); };
    Tensor normed = attn_norm_(input);
    const Tensor q = rotary_embedding(heads(q_proj_(normed)), pass.cos, pass.sin);
    const Tensor k = rotary_embedding(heads(k_proj_(normed)), pass.cos, pass.sin);
    const Tensor mixed =
        attend(pass, layer_, q, k, heads(v_proj_(normed)), is_training() ? config_.attention_dropout : 0);
    const Tensor x = o_proj_->forward_with(mixed, {.residual = input});
    normed = mlp_norm_(x);
    const Tensor gate = gate_proj_->forward_with(normed, {.activation = config_.activation});
    return down_proj_->forward_with(gate * up_proj_(normed), {.residual = x});
  }

 private:
  LanguageModelConfig config_;
  int64_t layer_;
  nn::Slot<nn::Layer> attn_norm_, q_proj_, k_proj_, v_proj_, o_proj_, mlp_norm_, gate_proj_, up_proj_, down_proj_;
};

class Llama final : public Decoder {
 public:
  Llama(const LanguageModelConfig& config, Weights& weights) : frequencies_(rotary_frequencies(config)) {
    const auto body = std::make_shared<Group>();
    const Weights::Ends ends = weights.ends("model.embed_tokens");
    embed_tokens_ = body->add("embed_tokens", ends.embedding);
    blocks = body->add("layers", nn::ModuleList<Block>());
    for (int64_t i = 0; i < config.layers; ++i) blocks->push_back(LlamaBlock(config, i, weights));
    norm = body->add("norm", weights.norm("model.norm"));
    add("model", body);
    head = add("lm_head", ends.head);
  }

  Tensor embed(const Tensor& tokens, const Tensor& positions, Pass& pass) override {
    const Tensor angles = (positions.to(kFloat32).unsqueeze(1) * frequencies_).to(tokens.device());
    pass.cos = cos(angles);
    pass.sin = sin(angles);
    return embed_tokens_(tokens);
  }

 private:
  Tensor frequencies_;
  nn::Slot<nn::Layer> embed_tokens_;
};

}  // namespace

std::unique_ptr<Decoder> make_llama(const LanguageModelConfig& config, Weights& weights) {
  return std::make_unique<Llama>(config, weights);
}

}  // namespace wick::models
