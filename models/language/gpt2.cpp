// GPT-2: learned positions, LayerNorm, and one projection for queries, keys and values.
#include "models/language/decoder.h"
#include "runtime/fail.h"

namespace wick::models {
namespace {

class Gpt2Block final : public Block {
 public:
  Gpt2Block(const LanguageModelConfig& config, int64_t layer, Weights& weights) : config_(config), layer_(layer) {
    const std::string name = concat("transformer.h.", layer, ".");
    const int64_t width = config.hidden_size;
    const auto attn = std::make_shared<Group>();
    const auto mlp = std::make_shared<Group>();
    ln_1_ = add("ln_1", weights.norm(name + "ln_1"));
    c_attn_ = attn->add("c_attn", weights.linear(name + "attn.c_attn", width, 3 * width, true));
    attn_proj_ = attn->add("c_proj", weights.linear(name + "attn.c_proj", width, width, true));
    add("attn", attn);
    ln_2_ = add("ln_2", weights.norm(name + "ln_2"));
    c_fc_ = mlp->add("c_fc", weights.linear(name + "mlp.c_fc", width, config.intermediate_size, true));
    mlp_proj_ = mlp->add("c_proj", weights.linear(name + "mlp.c_proj", config.intermediate_size, width, true));
    add("mlp", mlp);
  }

  Tensor forward(const Tensor& input, const Pass& pass) override {
    const double dropout = is_training() ? config_.residual_dropout : 0;
    const std::vector<Tensor> qkv =
        c_attn_(ln_1_(input)).unflatten(1, {3 * config_.heads, config_.head_size}).split(config_.heads, 1);
    const Tensor mixed = attend(pass, layer_, qkv[0], qkv[1], qkv[2], is_training() ? config_.attention_dropout : 0);
    const Tensor x = attn_proj_->forward_with(mixed, {.dropout = dropout, .residual = input});
    const Tensor hidden = c_fc_->forward_with(ln_2_(x), {.activation = config_.activation});
    return mlp_proj_->forward_with(hidden, {.dropout = dropout, .residual = x});
  }

 private:
  LanguageModelConfig config_;
  int64_t layer_;
  nn::Slot<nn::Layer> ln_1_, c_attn_, attn_proj_, ln_2_, c_fc_, mlp_proj_;
};

class Gpt2 final : public Decoder {
 public:
  Gpt2(const LanguageModelConfig& config, Weights& weights) : dropout_(config.embedding_dropout) {
    const auto body = std::make_shared<Group>();
    const Weights::Ends ends = weights.ends("transformer.wte");
    wte_ = body->add("wte", ends.embedding);
    wpe_ = body->add("wpe", weights.table("transformer.wpe", config.context));
    blocks = body->add("h", nn::ModuleList<Block>());
    for (int64_t i = 0; i < config.layers; ++i) blocks->push_back(Gpt2Block(config, i, weights));
    norm = body->add("ln_f", weights.norm("transformer.ln_f"));
    add("transformer", body);
    head = add("lm_head", ends.head);
  }

  Tensor embed(const Tensor& tokens, const Tensor& positions, Pass& /*pass*/) override {
    return dropout(wte_(tokens) + wpe_(positions.to(tokens.device())), dropout_, is_training());
  }

 private:
  double dropout_;
  nn::Slot<nn::Layer> wte_, wpe_;
};

}  // namespace

std::unique_ptr<Decoder> make_gpt2(const LanguageModelConfig& config, Weights& weights) {
  return std::make_unique<Gpt2>(config, weights);
}

}  // namespace wick::models
