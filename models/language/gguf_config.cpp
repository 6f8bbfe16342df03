// Each part of a config has its two directions side by side. Where a file is silent, llama.cpp's assumptions count.
#include "models/language/gguf_config.h"

#include <algorithm>
#include <charconv>

#include "models/blocks/rotary.h"
#include "models/language/config.h"
#include "wick/ops.h"

namespace wick::models {
namespace {

using gguf::Family;
using gguf::Value;
using Fields = std::vector<std::pair<std::string, Json>>;

constexpr int64_t kLargestSize = 1 << 24;
constexpr int64_t kLongestList = 1 << 16;

struct Sizes {
  int64_t depth, context, width, inner, heads, key_heads, head_size;
};

struct SizeKey {
  int64_t Sizes::*size;
  const char* key;
  const char* field;
  const char* gpt2_field;  // null for a size that GPT-2 lacks, and that other files may leave out
};

constexpr SizeKey kSizeKeys[] = {{&Sizes::depth, "block_count", "num_hidden_layers", "n_layer"},
                                 {&Sizes::context, "context_length", "max_position_embeddings", "n_positions"},
                                 {&Sizes::width, "embedding_length", "hidden_size", "n_embd"},
                                 {&Sizes::inner, "feed_forward_length", "intermediate_size", "n_inner"},
                                 {&Sizes::heads, "attention.head_count", "num_attention_heads", "n_head"},
                                 {&Sizes::key_heads, "attention.head_count_kv", "num_key_value_heads", nullptr},
                                 {&Sizes::head_size, "attention.key_length", "head_dim", nullptr}};

// The epsilon of the norms and the activation, of which llama.cpp has one for each family.
struct Traits {
  const char* epsilon_key;
  const char* epsilon_field;
  double epsilon;
  const char* activation_field;
  Activation activation;
};

Traits traits_of(Family family) {
  if (family == gguf::kGpt2)
    return {"attention.layer_norm_epsilon", "layer_norm_epsilon", 1e-5, "activation_function", Activation::kGeluTanh};
  const bool is_gemma = family == gguf::kGemma3;
  return {"attention.layer_norm_rms_epsilon", "rms_norm_eps", 1e-6, is_gemma ? "hidden_activation" : "hidden_act",
          is_gemma ? Activation::kGeluTanh : Activation::kSilu};
}

// What wick lacks, with the value besides 0 that turns it off.
constexpr std::pair<const char*, double> kLacking[] = {{"expert_count", 0},
                                                       {"nextn_predict_layers", 0},
                                                       {"attn_logit_softcapping", 0},
                                                       {"final_logit_sigmoid_capping", 0},
                                                       {"logit_scale", 1},
                                                       {"embedding_scale", 1},
                                                       {"residual_scale", 1},
                                                       {"attention.clamp_kqv", 0},
                                                       {"attention.max_alibi_bias", 0},
                                                       {"rope.dimension_sections", 0},
                                                       {"rope.scaling.alpha", 0},
                                                       {"rope.scaling.yarn_ext_factor", 1},
                                                       {"rope.scaling.yarn_log_multiplier", 0}};

constexpr std::pair<const char*, double> kYarnRamp[] = {{"beta_fast", 32}, {"beta_slow", 1}};
constexpr const char* kCap = "final_logit_softcapping";
constexpr const char* kWindow = "attention.sliding_window";
constexpr const char* kWindowPattern = "attention.sliding_window_pattern";

// The keys under the name of a file's architecture.
class Keys {
 public:
  explicit Keys(const gguf::ModelFile& file) : all(file.metadata), prefix_(concat(file.row->architecture, '.')) {}

  std::string full(const std::string& key) const { return prefix_ + key; }
  bool has(const std::string& key) const { return all.has(full(key)); }

  // One for the model, or one for each layer. There are none if the key is missing.
  std::vector<double> numbers(const std::string& key) const {
    if (has(key) && all.values.at(full(key)).size > kLongestList) refuse(key, "is too long a list");
    return all.reals(full(key)).value_or(std::vector<double>());
  }

  // With no other value, the key must be there.
  int64_t size(const std::string& key, int64_t otherwise = 0) const {
    if (!has(key) && otherwise > 0) return otherwise;
    const std::vector<double> sizes = numbers(key);
    if (sizes.empty()) refuse(key, "is missing");
    if (std::ranges::min(sizes) < std::ranges::max(sizes)) refuse(key, "differs between layers, which wick lacks");
    if (!(sizes[0] >= 1 && sizes[0] <= kLargestSize) || sizes[0] != std::floor(sizes[0]))
      refuse(key, concat("must be a whole number from 1 to ", kLargestSize, ", not ", sizes[0]));
    return static_cast<int64_t>(sizes[0]);
  }

  // 0 stands for no value. The result is the decimal that was rounded to float32, such as 1e-5.
  double positive(const std::string& key, double otherwise = 0) const {
    double value = all.real(full(key)).value_or(0);
    if (value == 0 && otherwise > 0) return otherwise;
    if (!(value > 1e-30 && value < 1e15)) refuse(key, has(key) ? concat("cannot be ", value) : "is missing");
    char text[32];
    std::from_chars(text, std::to_chars(text, std::end(text), static_cast<float>(value)).ptr, value);
    return value;
  }

  void refuse_unless(const std::string& key, double expected) const {
    for (const double value : numbers(key)) {
      if (value != 0 && !(std::abs(value - expected) <= 1e-6 * expected))
        refuse(key, concat("is ", value, ", which wick does not implement for this model"));
    }
  }

  [[noreturn]] void refuse(const std::string& key, const std::string& why) const {
    fail(all.where, "the key ", quote(full(key)), " ", why);
  }

  const gguf::Metadata& all;

 private:
  std::string prefix_;
};

// The other direction.
struct Writer : GgufConfig {
  void set(const std::string& key, Value value) {
    metadata.values[concat(layout.architecture(), '.', key)] = std::move(value);
  }

  gguf::Layout layout;
};

[[noreturn]] void cannot_express(const std::string& what) { fail("GGUF", "a file cannot express ", what); }

// These are checked against the tensors first, since a family allocates by them.
Sizes read_sizes(const gguf::ModelFile& file, const Keys& keys) {
  Sizes sizes{};
  for (const SizeKey& row : kSizeKeys) {
    const int64_t usual = row.gpt2_field != nullptr       ? 0
                          : row.size == &Sizes::key_heads ? sizes.heads
                                                          : sizes.width / sizes.heads;
    sizes.*row.size = keys.size(row.key, usual);
  }
  if (sizes.depth > std::ssize(file.tensors))
    keys.refuse("block_count", concat("is ", sizes.depth, ", but there are only ", file.tensors.size(), " tensors"));
  const Shape needed{sizes.width, sizes.heads * sizes.head_size};
  if (const gguf::StoredTensor& tensor = file.tensor("blk.0.attn_output.weight"); tensor.shape != needed)
    fail(keys.all.where, "the tensor ", quote(tensor.name), " is ", tensor.shape, ", but the metadata needs ", needed);
  return sizes;
}

// The tensors tell the sizes, whatever defaults the family has.
Sizes sizes_of(const Config& config, const Decoder& decoder, const std::map<std::string, Shape>& shapes) {
  Sizes sizes{std::ssize(decoder.layers),
              decoder.context,
              shapes.at("token_embd.weight")[1],
              shapes.at("blk.0.ffn_up.weight")[0],
              0,
              0,
              0};
  if (!shapes.contains("blk.0.attn_q.weight")) {
    sizes.heads = config.size("num_attention_heads", config.size("n_head", 12));
    return sizes;
  }
  const auto norm = shapes.find("blk.0.attn_q_norm.weight");
  sizes.head_size = norm != shapes.end()
                        ? norm->second[0]
                        : config.size("head_dim", sizes.width / config.size("num_attention_heads", 32));
  sizes.heads = shapes.at("blk.0.attn_q.weight")[0] / sizes.head_size;
  sizes.key_heads = shapes.at("blk.0.attn_k.weight")[0] / sizes.head_size;
  return sizes;
}

// What gguf::kRopeFactors holds for these parameters.
std::vector<float> rope_factors_of(const Config& parameters, const Sizes& sizes, double theta) {
  std::vector<float> factors = rope_settings(Config(Json::object({})), sizes.head_size, 1, theta).frequencies;
  const std::vector<float> stretched = rope_settings(parameters, sizes.head_size, sizes.context, theta).frequencies;
  std::ranges::transform(factors, stretched, factors.begin(), std::divides());
  return factors;
}

// They are Llama 3's as a rule. LongRoPE's fields can hold any others.
Json read_rope_factors(const gguf::ModelFile& file, const Sizes& sizes, double theta, double linear) {
  const gguf::StoredTensor& stored = file.tensor(gguf::kRopeFactors);
  const int64_t pairs = sizes.head_size / 2;
  const Tensor factors = stored.shape == Shape(pairs) ? stored.values(0, 1)[0].to(kFloat32) * linear : zeros(1);
  if (file.row->family != gguf::kLlama || sizes.head_size % 2 != 0 ||
      !all(logical_and(factors > 1e-6, factors < 1e9)).item<bool>())
    fail(file.metadata.where, "the tensor ", quote(stored.name),
         " must be a llama's, with a positive factor for each pair of a head's features");
  const Json llama3 = Json::object({{"rope_type", "llama3"},
                                    {"factor", factors[pairs - 1].item<double>()},
                                    {"low_freq_factor", 1.0},
                                    {"high_freq_factor", 4.0},
                                    {kOriginalContext, 8192}});
  if (all(abs(tensor(rope_factors_of(Config(llama3), sizes, theta)) / factors - 1) < 1e-5).item<bool>()) return llama3;
  std::vector<Json> list;
  list.reserve(pairs);
  for (int64_t i = 0; i < pairs; ++i) list.emplace_back(factors[i].item<double>());
  return Json::object({{"rope_type", "longrope"},
                       {"factor", 1.0},
                       {"attention_factor", 1.0},
                       {kOriginalContext, sizes.context},
                       {"short_factor", Json::array(list)},
                       {"long_factor", Json::array(list)}});
}

double usual_yarn_gain(double factor) { return 1 + 0.1 * std::log(std::max(factor, 1.0)); }

Json read_yarn(const Keys& keys, const Sizes& sizes, double factor) {
  Fields fields = {{"rope_type", "yarn"},
                   {"factor", factor},
                   {kOriginalContext, keys.size("rope.scaling.original_context_length", sizes.context)}};
  for (const auto& [name, usual] : kYarnRamp)
    fields.emplace_back(name, keys.positive(concat("rope.scaling.yarn_", name), usual));
  if (keys.all.flag(keys.full("rope.scaling.yarn_truncate")) == false) fields.emplace_back("truncate", false);
  const double gain = keys.positive("rope.scaling.yarn_attn_factor", usual_yarn_gain(factor)) *
                      keys.positive("rope.scaling.attn_factor", 1);
  if (gain != usual_yarn_gain(factor)) fields.emplace_back("attention_factor", gain);
  return Json::object(fields);
}

void write_yarn(Writer& out, const Config& config, const Config& parameters, const RopeSettings& rope) {
  out.set("rope.scaling.original_context_length",
          Value::count(parameters.size(kOriginalContext, config.size("max_position_embeddings", 1))));
  const double gain = rope.gain / usual_yarn_gain(rope.factor);
  if (std::abs(gain - 1) > 1e-9) out.set("rope.scaling.attn_factor", Value::real(gain));
  bool is_usual = parameters.flag("truncate", true);
  if (!is_usual) out.set("rope.scaling.yarn_truncate", Value::flag(false));
  for (const auto& [name, usual] : kYarnRamp) {
    if (parameters.positive(name, usual) == usual) continue;
    out.set(concat("rope.scaling.yarn_", name), Value::real(parameters.positive(name, usual)));
    is_usual = false;
  }
  if (!is_usual) out.notes.emplace_back("llama.cpp ignores YaRN's beta_fast, beta_slow and truncate in a file");
}

void read_rope(const gguf::ModelFile& file, const Keys& keys, const Sizes& sizes, Fields& fields) {
  for (const char* key : {"rope.dimension_count", "rope.dimension_count_swa"})
    keys.refuse_unless(key, static_cast<double>(sizes.head_size));
  if (std::ranges::count(keys.numbers("attention.rope_pattern"), 0) > 0)
    keys.refuse("attention.rope_pattern", "has layers without rotary positions, which wick lacks");
  const double theta = keys.positive("rope.freq_base", 1e4);
  const std::string type = keys.all.text(keys.full("rope.scaling.type")).value_or("linear");
  const bool has_factors = file.tensors.contains(gguf::kRopeFactors);
  if (type != "none" && type != "linear" && (type != "yarn" || has_factors))
    keys.refuse("rope.scaling.type",
                concat("is ", quote(type), ", and wick has none, linear, and yarn without rope_freqs"));
  if (type != "yarn") keys.refuse_unless("rope.scaling.attn_factor", 1);
  const double factor =
      type == "none" ? 1 : keys.positive("rope.scaling.factor", keys.positive("rope.scale_linear", 1));
  fields.emplace_back("rope_theta", theta);
  if (has_factors) {
    fields.emplace_back("rope_scaling", read_rope_factors(file, sizes, theta, factor));
  } else if (type == "yarn") {
    fields.emplace_back("rope_scaling", read_yarn(keys, sizes, factor));
  } else if (factor != 1) {
    fields.emplace_back("rope_scaling", Json::object({{"rope_type", "linear"}, {"factor", factor}}));
  }
}

void write_rope(Writer& out, const Config& config, const Config& parameters, const Sizes& sizes, double theta) {
  const RopeSettings rope =
      rope_settings(parameters, sizes.head_size, config.size("max_position_embeddings", sizes.context), theta);
  out.set("rope.dimension_count", Value::count(sizes.head_size));
  out.set("rope.freq_base", Value::real(rope.theta));
  if (rope.type == "default" || rope.type == "dynamic") return;
  if (rope.type == "linear" || rope.type == "yarn") {
    out.set("rope.scaling.type", Value::text(rope.type));
    out.set("rope.scaling.factor", Value::real(rope.factor));
    if (rope.type == "linear") return;
    if (!config.has("max_position_embeddings")) cannot_express("YaRN for a config without max_position_embeddings");
    return write_yarn(out, config, parameters, rope);
  }
  if (out.layout.family() != gguf::kLlama || rope.gain != 1)
    cannot_express(concat("this model's rope_type ", quote(rope.type)));
  out.rope_factors = rope_factors_of(parameters, sizes, rope.theta);
}

std::vector<bool> every_nth_is_global(int64_t depth, int64_t n) {
  std::vector<bool> slides(depth, true);
  for (int64_t layer = n - 1; n > 0 && layer < depth; layer += n) slides[layer] = false;
  return slides;
}

// llama.cpp heeds a window only in Gemma, and its converter drops the others'. Theirs are read with a pattern alone.
void read_window(Family family, const Keys& keys, int64_t depth, Fields& fields) {
  const bool has_window = keys.all.integer(keys.full(kWindow)).value_or(0) != 0;
  if (family != gguf::kGemma3 && !(has_window && keys.has(kWindowPattern))) return;
  std::vector<bool> slides(depth);
  if (has_window && keys.has(kWindowPattern) && keys.all.values.at(keys.full(kWindowPattern)).is_list) {
    const std::vector<double> pattern = keys.numbers(kWindowPattern);
    if (std::ssize(pattern) != depth) keys.refuse(kWindowPattern, concat("must list ", depth, " layers"));
    slides.assign(pattern.begin(), pattern.end());
  } else if (has_window) {
    slides = every_nth_is_global(depth, std::max<int64_t>(keys.all.integer(keys.full(kWindowPattern)).value_or(6), 0));
  }
  if (has_window) fields.emplace_back("sliding_window", keys.size(kWindow));
  if (family == gguf::kLlama) fields.emplace_back("model_type", "mistral");
  if (family == gguf::kQwen2 || family == gguf::kQwen3) fields.emplace_back("use_sliding_window", true);
  if (family == gguf::kLlama && std::ranges::count(slides, false) == 0) return;
  std::vector<std::string> types;
  types.reserve(depth);
  for (const bool is_local : slides) types.emplace_back(is_local ? "sliding_attention" : "full_attention");
  fields.emplace_back("layer_types", types);
}

void write_window(Writer& out, const Config& file, bool is_mistral, const Sizes& sizes) {
  const Family family = out.layout.family();
  if (family == gguf::kLlama && !is_mistral) return;
  const Config config = file.with_defaults({{"sliding_window", 4096}, {"max_window_layers", 28}});
  const std::vector<bool> slides = sliding_layers(config, sizes.depth, [&](int64_t layer) {
    if (family == gguf::kGemma3) return (layer + 1) % config.size("sliding_window_pattern", 6) != 0;
    return config.has("sliding_window") && (is_mistral || (config.flag("use_sliding_window", false) &&
                                                           layer >= config["max_window_layers"].integer(0, INT32_MAX)));
  });
  if (std::ranges::count(slides, true) == 0) return;
  const int64_t window = config.size("sliding_window", 0);
  if (family != gguf::kGemma3) {
    if (window >= sizes.context) return;
    out.notes.push_back(concat("llama.cpp ignores this architecture's sliding window, so its results differ after ",
                               window, " tokens"));
  }
  out.set(kWindow, Value::count(window));
  if (family != gguf::kGemma3 || slides != every_nth_is_global(sizes.depth, 6))
    out.set(kWindowPattern, {gguf::ValueType::kBool, true, sizes.depth, {slides.begin(), slides.end()}});
}

// No key holds it. llama.cpp knows the model of 27B parameters by its depth.
int64_t query_scalar_of(Family family, const Sizes& sizes) {
  return family == gguf::kGemma3 && sizes.depth == 62 ? sizes.width / sizes.heads : sizes.head_size;
}

void read_gemma(const Keys& keys, const Sizes& sizes, Fields& fields) {
  fields.emplace_back("query_pre_attn_scalar", query_scalar_of(gguf::kGemma3, sizes));
  fields.emplace_back("rope_local_base_freq", keys.positive("rope.freq_base_swa", 1e4));
  if (keys.all.real(keys.full(kCap)).value_or(0) != 0) fields.emplace_back(kCap, keys.positive(kCap));
}

void write_gemma(Writer& out, const Config& config, const Sizes& sizes) {
  const auto parameters = [&](const char* type, const Json& scaling) {
    const Json own = config["rope_parameters"].value_or(Json::object({}))[type].value_or(Json::object({}));
    Fields fields;
    for (const Json& field : own.fields()) fields.emplace_back(field.name(), field);
    return Config(scaling.value_or(own)).with_defaults(fields);
  };
  write_rope(out, config, parameters("full_attention", config["rope_scaling"]), sizes,
             config.positive("rope_theta", 1e6));
  const RopeSettings local = rope_settings(parameters("sliding_attention", nullptr), sizes.head_size, sizes.context,
                                           config.positive("rope_local_base_freq", 1e4));
  if (local.type != "default") cannot_express(concat("the rope_type ", quote(local.type), " of the sliding layers"));
  out.set("rope.freq_base_swa", Value::real(local.theta));
  if (config.has(kCap)) out.set(kCap, Value::real(config.positive(kCap, 0)));
  out.query_gain = std::sqrt(static_cast<double>(query_scalar_of(gguf::kGemma3, sizes)) /
                             config.positive("query_pre_attn_scalar", 256));
}

void refuse_what_is_lacking(Family family, const Keys& keys, const Sizes& sizes) {
  for (const char* key : {"attention.value_length", "attention.key_length_swa", "attention.value_length_swa"})
    keys.refuse_unless(key, static_cast<double>(sizes.head_size));
  keys.refuse_unless("attention.scale", 1 / std::sqrt(query_scalar_of(family, sizes)));
  if (family != gguf::kGemma3) keys.refuse_unless(kCap, 0);
  if (keys.has("hidden_activation")) keys.refuse("hidden_activation", "is not implemented");
  if (keys.all.has("prism.hadamard.version")) fail(keys.all.where, "wick lacks the rotated weights of prism.hadamard");
}

// A file without tokens that can be read may still name the first and the last.
void read_special_ids(const gguf::Metadata& metadata, const gguf::TextSettings& text, Fields& fields) {
  LanguageModelConfig ids{"", 0, 0, {}, text.bos, text.end_of_text};
  if (text.files.empty()) {
    const auto id = [&](const char* key) {
      return std::clamp<int64_t>(metadata.integer(key).value_or(-1), -1, INT32_MAX);
    };
    if (const int64_t bos = id("tokenizer.ggml.bos_token_id"); bos >= 0) ids.bos = bos;
    if (const int64_t eos = id("tokenizer.ggml.eos_token_id"); eos >= 0) ids.eos = {eos};
  }
  for (const Json& field : generation_json(ids).fields()) fields.emplace_back(field.name(), field);
}

}  // namespace

Json config_of_gguf(const gguf::ModelFile& file, const gguf::TextSettings& text) {
  const Family family = file.row->family;
  const Keys keys(file);
  for (const auto& [key, neutral] : kLacking) keys.refuse_unless(key, neutral);
  const Sizes sizes = read_sizes(file, keys);
  refuse_what_is_lacking(family, keys, sizes);

  const Traits traits = traits_of(family);
  Fields fields = {{"model_type", std::string(file.row->model_type)},
                   {"vocab_size", file.tensor("token_embd.weight").shape[0]},
                   {"tie_word_embeddings", !file.tensors.contains("output.weight")},
                   {traits.epsilon_field, keys.positive(traits.epsilon_key)}};
  for (const SizeKey& row : kSizeKeys) {
    if (const char* field = family == gguf::kGpt2 ? row.gpt2_field : row.field)
      fields.emplace_back(field, sizes.*row.size);
  }
  read_special_ids(file.metadata, text, fields);
  if (family != gguf::kGpt2) {
    read_rope(file, keys, sizes, fields);
    read_window(family, keys, sizes.depth, fields);
  }
  if (family == gguf::kGemma3) read_gemma(keys, sizes, fields);
  if (family == gguf::kLlama) {
    const auto has_bias = [&](const char* part) {
      return std::ranges::any_of(file.tensors, [=](const auto& entry) {
        return entry.first.ends_with(".bias") && entry.first.find(part) != std::string::npos;
      });
    };
    fields.insert(fields.end(), {{"attention_bias", has_bias(".attn_")}, {"mlp_bias", has_bias(".ffn_")}});
  }
  return Json::parse(Json::object(fields).compact(), file.metadata.where);
}

GgufConfig gguf_of_config(const Json& config, const Decoder& decoder, const std::map<std::string, Shape>& shapes) {
  Writer out{{}, gguf::Layout(config)};
  const Family family = out.layout.family();
  const Config own(config["model_type"] == "gemma3" ? config["text_config"].value_or(Json::object({})) : config);
  const Sizes sizes = sizes_of(own, decoder, shapes);
  out.metadata.values["general.architecture"] = Value::text(out.layout.architecture());
  for (const SizeKey& row : kSizeKeys) {
    if (family != gguf::kGpt2 || row.gpt2_field != nullptr) out.set(row.key, Value::count(sizes.*row.size));
  }
  out.set("vocab_size", Value::count(decoder.vocab_size));
  const Traits traits = traits_of(family);
  out.set(traits.epsilon_key, Value::real(own.positive(traits.epsilon_field, traits.epsilon)));
  if (own.activation(traits.activation_field, traits.activation) != traits.activation)
    cannot_express(concat("this architecture with the activation ", quote(own[traits.activation_field].text())));
  if (family == gguf::kGpt2) return out;

  if (family == gguf::kQwen2 && sizes.heads * sizes.head_size != sizes.width)
    cannot_express("a Qwen2 whose head_dim is not its width divided by its heads");
  out.set("attention.value_length", Value::count(sizes.head_size));
  write_window(out, own, config["model_type"] == "mistral", sizes);
  if (family == gguf::kGemma3) {
    write_gemma(out, own, sizes);
  } else {
    write_rope(out, own, rope_parameters(own), sizes, own.positive("rope_theta", 1e4));
  }
  return out;
}

}  // namespace wick::models
