// Reads, checks and writes the configs of GPT-2 and Llama.
#include "models/language/config.h"

#include "models/folder.h"

namespace wick::models {
namespace {

using Config = LanguageModelConfig;
using JsonFields = std::vector<std::pair<std::string, Json>>;

constexpr int64_t kLargest = 1 << 24;

constexpr std::pair<const char*, Activation> kActivations[] = {
    {"gelu_new", Activation::kGeluTanh},  {"gelu_pytorch_tanh", Activation::kGeluTanh},
    {"gelu_fast", Activation::kGeluTanh}, {"gelu", Activation::kGelu},
    {"silu", Activation::kSilu},          {"swish", Activation::kSilu},
    {"relu", Activation::kRelu}};

// Transformers sets aside the fields that it does not know, and so does wick. These are known to change the logits.
constexpr std::string_view kLacking[] = {"configuration_files", "kv_sharing_modes", "per_layer_config", "pruned_heads",
                                         "quantization_config"};

// The same networks, saved without a head or under an older name.
constexpr std::string_view kOtherArchitectures[] = {"GPT2Model", "LlamaModel", "LLaMAForCausalLM"};

// Reads fields that have defaults.
struct Fields {
  bool has(const std::string& name) const { return file.has(name); }
  int64_t size(const std::string& name, int64_t otherwise) const {
    return has(name) ? file[name].integer(1, kLargest) : otherwise;
  }
  double real(const std::string& name, double otherwise, double highest = 1) const {
    return has(name) ? file[name].real(0, highest) : otherwise;
  }
  bool flag(const std::string& name, bool otherwise) const { return file[name].boolean(otherwise); }

  Activation activation(const std::string& name, Activation otherwise) const {
    if (!has(name)) return otherwise;
    for (const auto& [text, activation] : kActivations) {
      if (file[name].text() == text) return activation;
    }
    file[name].refuse();
  }

  void refuse_if_set(const std::string& name) const {
    if (file[name].is_set()) file[name].refuse();
  }

  const Json& file;
};

void read_gpt2(const Fields& fields, Config& config) {
  // Four sizes also go by Llama's names, which count first.
  config.vocab_size = fields.size("vocab_size", 50257);
  config.context = fields.size("max_position_embeddings", fields.size("n_positions", 1024));
  config.layers = fields.size("num_hidden_layers", fields.size("n_layer", 12));
  config.hidden_size = fields.size("hidden_size", fields.size("n_embd", 768));
  config.intermediate_size = fields.size("n_inner", 4 * config.hidden_size);
  config.key_value_heads = config.heads = fields.size("num_attention_heads", fields.size("n_head", 12));
  config.head_size = config.hidden_size / config.heads;
  config.activation = fields.activation("activation_function", Activation::kGeluTanh);
  config.norm_eps = fields.real("layer_norm_epsilon", 1e-5);
  config.attention_dropout = fields.real("attn_pdrop", 0.1);
  config.embedding_dropout = fields.real("embd_pdrop", 0.1);
  config.residual_dropout = fields.real("resid_pdrop", 0.1);
  if (!fields.flag("scale_attn_weights", true)) fields.file["scale_attn_weights"].refuse();
  fields.refuse_if_set("scale_attn_by_inverse_layer_idx");
  fields.refuse_if_set("add_cross_attention");
}

// Transformers 4 calls the object rope_scaling, and 5 rope_parameters. Of both, 5 reads the former.
void read_rope(const Fields& top, Config& config) {
  constexpr double kHighest = 1e15;
  const char* name = top.file["rope_scaling"].is_set() ? "rope_scaling" : "rope_parameters";
  if (!top.file[name].is_set()) return;
  const Json object = top.file[name];
  const Fields fields{object};
  const std::string type_field = fields.has("type") && !fields.has("rope_type") ? "type" : "rope_type";
  const std::string_view type = fields.has(type_field) ? fields.file[type_field].text() : "default";
  const bool is_plain = type == "default" || type == "dynamic";  // which differs only beyond the context
  if (!is_plain && type != "linear" && type != "llama3")
    fields.file[type_field].refuse("it has default, dynamic, linear and llama3");
  fields.refuse_if_set("full_attention");  // parameters for each type of layer
  config.rope_theta = fields.real("rope_theta", config.rope_theta, kHighest);
  RopeScaling& scaling = config.rope_scaling;
  if (!is_plain) scaling.factor = fields.real("factor", 0, kHighest);
  if (type == "llama3") {
    constexpr const char* kOriginal = "original_max_position_embeddings";
    scaling.original_context = top.size(kOriginal, fields.size(kOriginal, config.context));
    scaling.low_freq_factor = fields.real("low_freq_factor", 0, kHighest);
    scaling.high_freq_factor = fields.real("high_freq_factor", 0, kHighest);
  }
  if (fields.real("partial_rotary_factor", 1) != 1) fields.file["partial_rotary_factor"].refuse();
}

void read_llama(const Fields& fields, Config& config) {
  config.vocab_size = fields.size("vocab_size", 32000);
  config.context = fields.size("max_position_embeddings", 2048);
  config.layers = fields.size("num_hidden_layers", 32);
  config.hidden_size = fields.size("hidden_size", 4096);
  config.intermediate_size = fields.size("intermediate_size", 11008);
  config.heads = fields.size("num_attention_heads", 32);
  config.key_value_heads = fields.size("num_key_value_heads", config.heads);
  config.head_size = fields.size("head_dim", config.hidden_size / config.heads);
  config.activation = fields.activation("hidden_act", Activation::kSilu);
  config.norm_eps = fields.real("rms_norm_eps", 1e-6);
  config.attention_dropout = fields.real("attention_dropout", 0);
  config.attention_bias = fields.flag("attention_bias", false);
  config.mlp_bias = fields.flag("mlp_bias", false);
  config.rope_theta = fields.real("rope_theta", 10000, 1e15);
  if (fields.real("partial_rotary_factor", 1) != 1) fields.file["partial_rotary_factor"].refuse();
  fields.refuse_if_set("rope_interleaved");
  read_rope(fields, config);
}

// Each token must see all those before it. A window as long as the context hides none.
void check_attention(const Fields& fields, const Config& config) {
  const Json& file = fields.file;
  if (!fields.flag("is_causal", true)) file["is_causal"].refuse();
  if (file["layer_types"].is_set()) {
    for (const std::string& type : file["layer_types"].texts()) {
      if (type != "full_attention") file["layer_types"].refuse("it has full_attention");
    }
    return;
  }
  for (const char* name : {"sliding_window", "attention_chunk_size"}) {
    if (file[name].is_set() && file[name].integer(1, INT32_MAX) < config.context) file[name].refuse();
  }
}

// A config can point at other code, or at other weights than the usual files have.
void check_sources(const Json& file) {
  if (file["auto_map"].is(JsonKind::kObject) && file["auto_map"].has("AutoModelForCausalLM"))
    file["auto_map"].refuse("the model has Python code of its own");
  if (file.has("transformers_weights") && file["transformers_weights"].text() != kWeightsFile &&
      file["transformers_weights"].text() != concat(kWeightsFile, ".index.json")) {
    file["transformers_weights"].refuse();
  }
}

const char* architecture_of(const Config& config) {
  return config.model_type == "gpt2" ? "GPT2LMHeadModel" : "LlamaForCausalLM";
}

const char* name_of(Activation activation) {
  for (const auto& [text, known] : kActivations) {
    if (known == activation) return text;
  }
  fail("LanguageModel", "it needs an activation");
}

Json rope_json(const RopeScaling& scaling) {
  if (scaling.original_context > 0) {
    return Json::object({{"rope_type", "llama3"},
                         {"factor", scaling.factor},
                         {"original_max_position_embeddings", scaling.original_context},
                         {"low_freq_factor", scaling.low_freq_factor},
                         {"high_freq_factor", scaling.high_freq_factor}});
  }
  return scaling.factor == 1 ? Json(nullptr) : Json::object({{"rope_type", "linear"}, {"factor", scaling.factor}});
}

JsonFields token_fields(const Config& config) {
  const std::vector<Json> eos(config.eos.begin(), config.eos.end());
  return {{"bos_token_id", config.bos ? Json(*config.bos) : nullptr},
          {"eos_token_id", eos.empty()       ? nullptr
                           : eos.size() == 1 ? eos[0]
                                             : Json::array(eos)}};
}

JsonFields shape_fields(const Config& config) {
  JsonFields fields = token_fields(config);
  fields.insert(fields.end(), {{"model_type", config.model_type}, {"vocab_size", config.vocab_size}});
  if (config.model_type == "gpt2") {
    fields.insert(fields.end(), {{"n_positions", config.context},
                                 {"n_layer", config.layers},
                                 {"n_embd", config.hidden_size},
                                 {"n_inner", config.intermediate_size},
                                 {"n_head", config.heads},
                                 {"activation_function", name_of(config.activation)},
                                 {"layer_norm_epsilon", config.norm_eps},
                                 {"attn_pdrop", config.attention_dropout},
                                 {"embd_pdrop", config.embedding_dropout},
                                 {"resid_pdrop", config.residual_dropout}});
  } else {
    fields.insert(fields.end(), {{"max_position_embeddings", config.context},
                                 {"num_hidden_layers", config.layers},
                                 {"hidden_size", config.hidden_size},
                                 {"intermediate_size", config.intermediate_size},
                                 {"num_attention_heads", config.heads},
                                 {"num_key_value_heads", config.key_value_heads},
                                 {"head_dim", config.head_size},
                                 {"hidden_act", name_of(config.activation)},
                                 {"rms_norm_eps", config.norm_eps},
                                 {"attention_dropout", config.attention_dropout},
                                 {"attention_bias", config.attention_bias},
                                 {"mlp_bias", config.mlp_bias},
                                 {"rope_theta", config.rope_theta},
                                 {"rope_scaling", rope_json(config.rope_scaling)}});
  }
  return fields;
}

}  // namespace

bool describes_language_model(const Json& file) {
  if (file["model_type"] == "gpt2" || file["model_type"] == "llama") return true;
  const std::vector<std::string> names =
      file["architectures"].is(JsonKind::kArray) ? file["architectures"].texts() : std::vector<std::string>();
  return !names.empty() && (names[0].ends_with("ForCausalLM") || names[0].ends_with("LMHeadModel"));
}

Config read_language_config(const Json& file) {
  Config config{.model_type = std::string(file["model_type"].text())};
  const bool is_gpt2 = config.model_type == "gpt2";
  if (!is_gpt2 && config.model_type != "llama") file["model_type"].refuse("its language models are gpt2 and llama");
  const Fields fields{file};
  for (const std::string& name :
       fields.has("architectures") ? file["architectures"].texts() : std::vector<std::string>()) {
    if (name != architecture_of(config) && !is_among(name, kOtherArchitectures))
      file["architectures"].refuse(concat("it has ", architecture_of(config), ", but not ", quote(name)));
  }
  is_gpt2 ? read_gpt2(fields, config) : read_llama(fields, config);
  config.tie_embeddings = fields.flag("tie_word_embeddings", is_gpt2);
  if (file.has("bos_token_id")) config.bos = file["bos_token_id"].integer(-1, INT32_MAX);
  config.eos = one_or_more_integers(file["eos_token_id"]);
  check_attention(fields, config);
  check_sources(file);
  for (const std::string_view name : kLacking) fields.refuse_if_set(std::string(name));
  return config;
}

Json to_json(const Config& config, DType dtype, const std::optional<Json>& original) {
  JsonFields fields = original ? JsonFields() : shape_fields(config);
  for (const Json& field : original ? original->fields() : std::vector<Json>()) {
    if (field.name() != "transformers_weights") fields.emplace_back(field.name(), field);
  }
  // These may have changed since, and take the place of the original's. Transformers 4 and 5 name the dtype
  // differently.
  fields.insert(fields.end(), {{"architectures", std::vector<std::string>{architecture_of(config)}},
                               {"tie_word_embeddings", config.tie_embeddings},
                               {"dtype", to_string(dtype)},
                               {"torch_dtype", to_string(dtype)}});
  return Json::object(fields);
}

Json generation_json(const Config& config) { return Json::object(token_fields(config)); }

Config completed(Config config) {
  constexpr const char* kWhere = "LanguageModel";
  const bool is_gpt2 = config.model_type == "gpt2";
  if (!is_gpt2 && config.model_type != "llama")
    fail(kWhere, "the model_type must be gpt2 or llama, not ", quote(config.model_type));
  if (config.intermediate_size == 0)
    config.intermediate_size = 4 * std::clamp<int64_t>(config.hidden_size, 0, kLargest);
  if (config.key_value_heads == 0) config.key_value_heads = config.heads;
  if (config.head_size == 0 && config.heads > 0) config.head_size = config.hidden_size / config.heads;
  if (config.activation == Activation::kNone) config.activation = is_gpt2 ? Activation::kGeluTanh : Activation::kSilu;
  for (const int64_t size : {config.vocab_size, config.context, config.layers, config.hidden_size,
                             config.intermediate_size, config.heads, config.key_value_heads, config.head_size}) {
    if (size < 1 || size > kLargest) fail(kWhere, "each size must be from 1 to ", kLargest, ", not ", size);
  }
  if (is_gpt2 && (config.heads * config.head_size != config.hidden_size || config.key_value_heads != config.heads)) {
    fail(kWhere, "GPT-2 needs its width, ", config.hidden_size, ", cut evenly into ", config.heads,
         " heads with keys of their own");
  }
  if (config.heads % config.key_value_heads != 0)
    fail(kWhere, config.heads, " heads cannot share ", config.key_value_heads, " key heads");
  if (!is_gpt2 && config.head_size % 2 != 0)
    fail(kWhere, "rotary positions need an even head size, not ", config.head_size);
  const RopeScaling& scaling = config.rope_scaling;
  if (!(config.rope_theta > 0 && scaling.factor > 0 && scaling.low_freq_factor > 0 &&
        scaling.high_freq_factor > scaling.low_freq_factor)) {
    fail(kWhere, "rope_theta and its factors must be given and positive, with high_freq_factor above low_freq_factor");
  }
  for (const double p : {config.attention_dropout, config.embedding_dropout, config.residual_dropout})
    check_probability(kWhere, "dropout", p);
  return config;
}

}  // namespace wick::models
