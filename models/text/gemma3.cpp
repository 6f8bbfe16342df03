// Gemma 3's text model: five local layers to each global one, and a norm both before and after each half of a layer.
#include <cmath>

#include "wick/models/llama.h"

namespace wick::models {
namespace {

Config with_gemma_defaults(const Config& file) {
  return file.with_defaults({{"vocab_size", 262208},
                             {"max_position_embeddings", 131072},
                             {"num_hidden_layers", 26},
                             {"hidden_size", 2304},
                             {"intermediate_size", 9216},
                             {"num_attention_heads", 8},
                             {"num_key_value_heads", 4},
                             {"head_dim", 256},
                             {"sliding_window", 4096}});
}

// An RMS norm whose weight is stored as its distance from 1.
struct OffsetNorm final : nn::Layer {
  OffsetNorm(const Scope& at, int64_t width, double epsilon) : weight(at.parameter("weight", width, 0)), eps(epsilon) {}
  Tensor forward(const Tensor& x) override { return rms_norm(x, weight.sizes(), weight + 1, eps); }

  Tensor weight;
  double eps;
};

struct GemmaLayer {
  GemmaLayer(const Scope& at, const Config& config, const LlamaParts& llama, const Rotary& rotary, int64_t window)
      : attention(llama.attention(at, rotary)),
        mlp(llama.mlp(at, config.activation("hidden_activation", Activation::kGeluTanh))),
        before_attention(at.child<OffsetNorm>("input_layernorm", llama.width, llama.eps)),
        after_attention(at.child<OffsetNorm>("post_attention_layernorm", llama.width, llama.eps)),
        before_mlp(at.child<OffsetNorm>("pre_feedforward_layernorm", llama.width, llama.eps)),
        after_mlp(at.child<OffsetNorm>("post_feedforward_layernorm", llama.width, llama.eps)) {
    attention.query_norm = at.child<OffsetNorm>("self_attn.q_norm", llama.head_size, llama.eps);
    attention.key_norm = at.child<OffsetNorm>("self_attn.k_norm", llama.head_size, llama.eps);
    attention.scale = 1 / std::sqrt(config.positive("query_pre_attn_scalar", 256));
    attention.window = window;
  }

  Tensor operator()(const Tensor& x, const Pass& pass) const {
    const Tensor mixed = x + after_attention(attention(before_attention(x), pass));
    return mixed + after_mlp(mlp(before_mlp(mixed)));
  }

  Attention attention;
  Mlp mlp;
  nn::Slot<nn::Layer> before_attention, after_attention, before_mlp, after_mlp;
};

// Transformers 5 writes rope_parameters for each type of layer. In 4, rope_scaling is that of the global ones.
Rotary rotary_for(const char* type, const Json& scaling, double theta, const Config& config, const LlamaParts& llama) {
  const Json own = config["rope_parameters"].value_or(Json::object({}))[type].value_or(Json::object({}));
  std::vector<std::pair<std::string, Json>> fields;
  for (const Json& field : own.fields()) fields.emplace_back(field.name(), field);
  const Config parameters = Config(scaling.value_or(own)).with_defaults(fields);
  for (const Config& place : {config, parameters}) {
    if (place.positive("partial_rotary_factor", 1) != 1) place["partial_rotary_factor"].refuse();
  }
  return Rotary::of(parameters, llama.head_size, llama.context, theta);
}

class Gemma3Text : public Decoder {
 public:
  Gemma3Text(const Scope& at, const Config& file)
      : Gemma3Text(at, at.body("model"), with_gemma_defaults(file), file.flag("tie_word_embeddings", true)) {}

  Tensor embed(const Tensor& tokens, const Pass& /*pass*/) override { return embedding(tokens) * embedding_scale_; }
  Tensor logits(const Tensor& x) override { return cap_ == 0 ? head(x) : cap_ * tanh(head(x) / cap_); }

 protected:
  Gemma3Text(const Scope& at, const Scope& body, const Config& config, bool is_tied) {
    config.refuse_if_set("use_bidirectional_attention");
    const bool bias = config.flag("attention_bias", false);
    const LlamaParts llama(config, {.query_key_value = bias, .output = bias});
    const Rotary local =
        rotary_for("sliding_attention", nullptr, config.positive("rope_local_base_freq", 1e4), config, llama);
    const Rotary global =
        rotary_for("full_attention", config["rope_scaling"], config.positive("rope_theta", 1e6), config, llama);
    const std::vector<bool> is_local = sliding_layers(config, llama.depth, [&](int64_t layer) {
      return (layer + 1) % config.size("sliding_window_pattern", 6) != 0;
    });
    is_batch_invariant = true;
    vocab_size = llama.vocab_size;
    context = global.context();
    embedding_scale_ = std::sqrt(llama.width);
    // The config also has attn_logit_softcapping, from Gemma 2, which Transformers does not apply to this family.
    if (config.has("final_logit_softcapping")) cap_ = config.positive("final_logit_softcapping", 0);

    if (is_tied) (body / "embed_tokens").tie(at / "lm_head");
    embedding = body.embedding("embed_tokens", vocab_size, llama.width);
    for (int64_t i = 0; i < llama.depth; ++i) {
      const int64_t window = is_local[i] ? config.size("sliding_window", 0) : 0;
      layers.emplace_back(GemmaLayer(body / "layers" / i, config, llama, is_local[i] ? local : global, window));
    }
    norm = body.child<OffsetNorm>("norm", llama.width, llama.eps);
    head = at.linear("lm_head", llama.width, vocab_size, {.bias = false});
  }

 private:
  double embedding_scale_ = 1;
  double cap_ = 0;
};

// The text model within a checkpoint that also reads images. Published files keep its parts side by side, but
// Transformers can also save them all under "model".
struct Gemma3 final : Gemma3Text {
  Gemma3(const Scope& at, const Config& file) : Gemma3(at, file, at.has("model")) {}
  Gemma3(const Scope& at, const Config& file, bool is_nested)
      : Gemma3Text(is_nested ? at : at / "language_model",
                   at / (is_nested ? "model.language_model" : "language_model.model"), text_config(file),
                   file.flag("tie_word_embeddings", true)) {
    for (const char* part : {"vision_tower.*", "multi_modal_projector.*"}) (is_nested ? at / "model" : at).ignore(part);
    left_out = "vision tower";
  }

  static Config text_config(const Config& file) {
    const Config text(file["text_config"].value_or(Json::object({})));
    for (const char* name : {"final_logit_softcapping", "kv_sharing_modes", "per_layer_config"})
      text.refuse_if_set(name);
    return with_gemma_defaults(text);
  }
};

}  // namespace

constinit const Architecture kGemma3Text = Architecture::of<Gemma3Text>("gemma3_text", "Gemma3ForCausalLM");
constinit const Architecture kGemma3 = Architecture::of<Gemma3>("gemma3", "Gemma3ForConditionalGeneration");

}  // namespace wick::models
