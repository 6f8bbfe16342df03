// The files of language models and adapters: what is read, what is refused, and what survives saving.
#include <filesystem>

#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/inflector.h"
#include "wick/models/peft.h"

namespace wick::test {
namespace {

using models::LanguageModel;

Tensor logits_of(const LanguageModel& model) { return model.logits({{bytes_of("a small test")}}).detach(); }

// Puts a field into a JSON file, in place of one that has its name.
void set_field(const std::string& path, const std::string& name, const std::string& value) {
  std::string text = read_file(path);
  const std::string key = '"' + name + '"';
  if (const size_t old = text.find(key); old != std::string::npos) text.insert(old + 1, "_");
  if (const size_t old = text.find("\"_" + name); old != std::string::npos) text.erase(old, text.find('\n', old) - old);
  write_file(path, "{" + key + ": " + value + "," + text.substr(1));
}

// A saved model whose files a test changes.
struct Saved {
  explicit Saved(const char* type) : model(tiny_model(type)) {
    model.save(folder.path());
    weights = safetensors::load(file()).tensors;
  }
  std::string file() const { return folder.path("model.safetensors"); }
  LanguageModel with(const NamedTensors& others) const {
    safetensors::save(file(), others);
    return LanguageModel::load(folder.path());
  }

  TempDir folder;
  LanguageModel model;
  NamedTensors weights;
};

TEST_CASE("language files: weights are held once as they are stored, or converted") {
  for (const char* type : kModelTypes) {
    const Saved saved(type);
    const Tensor expected = logits_of(saved.model);
    const int64_t before = memory_stats().allocated;
    const LanguageModel loaded = LanguageModel::load(saved.folder.path());
    CHECK(memory_stats().allocated - before <= std::ssize(read_file(saved.folder.path("model.safetensors"))));
    check_close(logits_of(loaded), expected, 0, 1e-4);

    for (const auto& [dtype, error] : {std::pair(kFloat16, 0.02), std::pair(kBFloat16, 0.15), std::pair(kInt8, 0.3)}) {
      const LanguageModel small = LanguageModel::load(saved.folder.path(), {dtype});
      CHECK(small.network().state_dict().at("lm_head.weight").dtype() == (dtype == kInt8 ? kUInt8 : dtype));
      check_close(logits_of(small), expected, 0, error);
      const TempDir again;
      small.save(again.path());
      check_close(logits_of(LanguageModel::load(again.path(), {dtype})), logits_of(small), 0, 1e-4);
    }
  }
}

TEST_CASE("language files: shards, names without their prefix and unaligned data are read") {
  const Saved saved("gpt2");
  NamedTensors shards[2];
  std::string index;
  for (const auto& [name, values] : saved.weights) {
    const bool is_bias = name.ends_with("bias");
    shards[is_bias ? 1 : 0][name.substr(name.find('.') + 1)] = values;
    index += std::string(index.empty() ? "\"" : ", \"") + name + (is_bias ? R"(": "two")" : R"(": "one")");
  }
  shards[0]["h.0.attn.bias"] = ones({1, 1, 4, 4});
  safetensors::save(saved.folder.path("one"), shards[0]);
  safetensors::save(saved.folder.path("two"), shards[1]);
  std::string bytes = read_file(saved.folder.path("one"));
  bytes.insert(9, " ");
  ++bytes[0];  // the header's length, which was a multiple of 8
  saved.folder.write("one", bytes);
  std::filesystem::remove(saved.file());
  saved.folder.write("model.safetensors.index.json", R"({"weight_map": {)" + index + "}}");
  check_close(logits_of(LanguageModel::load(saved.folder.path())), logits_of(saved.model), 0, 1e-4);

  saved.folder.write("model.safetensors.index.json", R"({"weight_map": {"a": "../one"}})");
  check_throws([&] { LanguageModel::load(saved.folder.path()); }, "not in the model's folder");
}

TEST_CASE("language files: tied weights may have either name or both, and wrong weights are named") {
  const Saved saved("llama");
  const std::string table = "model.embed_tokens.weight";
  NamedTensors weights = saved.weights;
  weights["lm_head.weight"] = weights[table];
  CHECK(saved.with(weights).network().parameters().size() == saved.weights.size());
  weights.erase(table);
  check_close(logits_of(saved.with(weights)), logits_of(saved.model), 0, 1e-4);
  weights[table] = weights["lm_head.weight"] + 1;
  check_throws([&] { saved.with(weights); }, "their values differ");

  const auto changed = [&](const std::string& name, const Tensor& values) {
    NamedTensors others = saved.weights;
    others.erase(name);
    if (values.defined()) others[name] = values;
    return [&, others] { saved.with(others); };
  };
  check_throws(changed(table, {}), "\"model.embed_tokens.weight\" is missing");
  check_throws(changed("model.norm.weight", ones(31)), "[31], but the config needs floats [32]");
  check_throws(changed("model.layers.0.self_attn.q_proj.bias", ones(32)), "no such weight");
  changed(table, full({257, 32}, 1e5))();
  check_throws([&] { LanguageModel::load(saved.folder.path(), {kFloat16}); }, "not finite as float16");
}

TEST_CASE("language files: what wick lacks is refused by name") {
  const std::string refused[][4] = {
      {"llama", "model_type", R"("mamba")", "mamba"},
      {"llama", "rope_scaling", R"({"rope_type": "longrope", "factor": 2})", "longrope"},
      {"llama", "rope_scaling", R"({"type": "linear"})", "\"factor\" must be given"},
      {"llama", "is_causal", "false", "is_causal"},
      {"llama", "layer_types", R"(["full_attention", "sliding_attention"])", "layer_types"},
      {"llama", "attention_chunk_size", "16", "attention_chunk_size"},
      {"llama", "per_layer_config", R"({"1": {"rms_norm_eps": 1}})", "per_layer_config"},
      {"llama", "auto_map", R"({"AutoModelForCausalLM": "own.Model"})", "auto_map"},
      {"gpt2", "transformers_weights", R"("other.safetensors")", "transformers_weights"},
      {"llama", "sliding_window", "16", "sliding_window"},
      {"llama", "hidden_act", R"("mish")", "mish"},
      {"llama", "num_key_value_heads", "3", "cannot share 3"},
      {"llama", "quantization_config", R"({"bits": 4})", "quantization_config"},
      {"gpt2", "scale_attn_by_inverse_layer_idx", "true", "inverse_layer_idx"},
      {"gpt2", "scale_attn_weights", "false", "scale_attn_weights"},
      {"gpt2", "add_cross_attention", "true", "add_cross_attention"}};
  for (const auto& [type, name, value, message] : refused) {
    const Saved saved(type.c_str());
    set_field(saved.folder.path("config.json"), name, value);
    check_throws([&] { LanguageModel::load(saved.folder.path()); }, message);
  }
}

TEST_CASE("language files: fields that leave the results alone are accepted") {
  const std::string accepted[][3] = {{"gpt2", "my_note", R"("trained on Tuesday")"},
                                     {"gpt2", "rope_scaling", R"({"rope_type": "yarn"})"},
                                     {"gpt2", "transformers_weights", R"("model.safetensors")"},
                                     {"llama", "my_note", R"({"runs": [1, 2]})"},
                                     {"llama", "sliding_window", "48"},
                                     {"llama", "layer_types", R"(["full_attention", "full_attention"])"},
                                     {"llama", "auto_map", R"({"AutoTokenizer": ["own.Tokenizer", null]})"},
                                     {"llama", "scale_attn_by_inverse_layer_idx", "true"},
                                     {"llama", "rope_scaling", R"({"rope_type": "default", "my_note": 1})"}};
  for (const auto& [type, name, value] : accepted) {
    const Saved saved(type.c_str());
    set_field(saved.folder.path("config.json"), name, value);
    check_close(logits_of(LanguageModel::load(saved.folder.path())), logits_of(saved.model), 0, 1e-4);
  }
}

TEST_CASE("language files: merging works on square GPT-2 weights, and saving records that a head was untied") {
  const Saved saved("gpt2");
  for (const DType dtype : {kFloat32, kInt8}) {
    const LanguageModel model = LanguageModel::load(saved.folder.path(), {dtype});
    const Tensor bare = logits_of(model);
    add_random_adapter(model.adapters(), "a", {.r = 1, .target_modules = {"attn.c_proj", "lm_head"}});
    const Tensor adapted = logits_of(model);
    const TempDir folder;
    check_throws([&] { model.save(folder.path()); }, "merge()");
    model.adapters().merge("a");
    model.save(folder.path());
    const LanguageModel merged = LanguageModel::load(folder.path());
    CHECK_FALSE(Json::read(folder.path("config.json"))["tie_word_embeddings"].boolean());
    check_close(logits_of(merged), adapted, 0, dtype == kInt8 ? 0.3 : 1e-4);
    CHECK(mismatch(adapted, bare, 0, 1) != "");
    model.adapters().unmerge();
    model.adapters().activate("");
    CHECK(equal(logits_of(model), bare));
  }
}

TEST_CASE("peft: an adapter survives saving, with its patterns in their order") {
  const LanguageModel model = tiny_model("llama");
  nn::LoraConfig config = everywhere(4);
  config.use_rslora = true;
  config.rank_pattern = {{"q_proj", 2}, {"[qk]_proj", 3}};
  config.alpha_pattern = {{"v_proj", 1}, {"^model.layers.0.*", 30}};
  add_random_adapter(model.adapters(), "a", config);
  const TempDir folder;
  model.save_adapter("a", folder.path());
  const LanguageModel other = tiny_model("llama");
  models::load_adapter(other.adapters(), "b", folder.path());
  CHECK(equal(logits_of(other), logits_of(model)));

  folder.write("adapter_config.json",
               R"({"peft_type": "LORA", "r": 4, "use_rslora": true, "rank_pattern": {"q_proj": 2, "[qk]_proj": 3},
      "alpha_pattern": {"v_proj": 1, "^model.layers.0.*": 30}, "target_modules": ")" +
                   config.target_pattern + "\"}");
  models::load_adapter(other.adapters(), "c", folder.path());
  other.adapters().activate("c");
  CHECK(equal(logits_of(other), logits_of(model)));
}

TEST_CASE("peft: whatever would change the results is refused") {
  const LanguageModel model = tiny_model("llama");
  model.adapters().add("a", {.target_modules = {"embed_tokens"}});
  const TempDir folder;
  const auto load = [&] { models::load_adapter(model.adapters(), "b", folder.path()); };
  const std::string refused[][2] = {{"use_dora", "true"},
                                    {"lora_bias", "true"},
                                    {"modules_to_save", R"(["lm_head"])"},
                                    {"init_lora_weights", R"("pissa")"},
                                    {"peft_type", R"("IA3")"},
                                    {"layer_replication", "[[0, 1]]"},
                                    {"init_lora_weights", R"("lora_ga")"},
                                    {"alora_invocation_tokens", "[1, 2]"},
                                    {"trainable_token_indices", "[1]"},
                                    {"target_parameters", R"(["experts"])"},
                                    {"kasa_config", "{\"beta\": 1}"},
                                    {"arrow_config", "{\"top_k\": 1}"},
                                    {"use_a_later_variant", "true"}};
  for (const auto& [name, value] : refused) {
    model.save_adapter("a", folder.path());
    set_field(folder.path("adapter_config.json"), name, value);
    check_throws(load, "does not implement \"" + name);
    set_field(folder.path("adapter_config.json"), "peft_type", R"("LORA")");  // or saving would refuse to replace it
  }
  for (const std::string name : {"r", "lora_alpha"}) {
    model.save_adapter("a", folder.path());
    set_field(folder.path("adapter_config.json"), name, "null");
    check_throws(load, '"' + name + "\" must be a ");
  }

  model.save_adapter("a", folder.path());
  set_field(folder.path("adapter_config.json"), "bias", R"("all")");
  NamedTensors weights = model.adapters().state_dict("a");
  weights["base_model.model.model.norm.bias"] = ones(32);
  safetensors::save(folder.path("adapter_model.safetensors"), weights);
  check_throws(load, "does not implement \"bias");

  model.save_adapter("a", folder.path());
  weights = model.adapters().state_dict("a");
  Tensor& copy = weights["base_model.model.model.embed_tokens.base_layer.weight"];
  copy = model.adapters().base_weight("model.embed_tokens").values * 1.001;
  safetensors::save(folder.path("adapter_model.safetensors"), weights);
  check_throws(load, "changes this weight of its base");
  copy = (copy / 1.001).to(kBFloat16);
  safetensors::save(folder.path("adapter_model.safetensors"), weights);
  load();
  CHECK(model.adapters().contains("b"));
}

TEST_CASE("peft: fields that leave the results alone are accepted") {
  const LanguageModel model = tiny_model("llama");
  add_random_adapter(model.adapters(), "a", {.target_modules = {"q_proj"}});
  const std::string accepted[][2] = {
      {"my_note", R"("for the demo")"},         {"init_lora_weights", R"("nora")"},
      {"init_lora_weights", R"("mica")"},       {"init_lora_weights", R"("GAUSSIAN")"},
      {"loftq_config", R"({"loftq_bits": 4})"}, {"bias", R"("all")"}};  // of a model that has none
  for (const auto& [name, value] : accepted) {
    const TempDir folder;
    model.save_adapter("a", folder.path());
    set_field(folder.path("adapter_config.json"), name, value);
    const LanguageModel other = tiny_model("llama");
    models::load_adapter(other.adapters(), "b", folder.path());
    CHECK(equal(logits_of(other), logits_of(model)));
  }
}

TEST_CASE("peft: a TagTransformer learns through an adapter, and is saved merged") {
  const TempDir folder;
  const data::Corpus corpus = data::read_corpus(folder.write("words.tsv", "ab\tabs\tN;PL\nba\tbas\tN;PL\n"));
  models::Inflector model(data::build_vocabularies(corpus),
                          {.embed_dim = 16,
                           .num_heads = 2,
                           .dim_feedforward = 16,
                           .encoder_layers = 1,
                           .decoder_layers = 1,
                           .dropout = 0,
                           .tie_target_embedding = true},
                          corpus.format);
  models::TagTransformer& network = model.network();
  nn::Adapters adapters(network);
  adapters.add("a", {.target_modules = {"self_attn", "multihead_attn", "linear1", "src_embed", "final_out"}});
  const data::PackedBatch batch = {{tensor({1, 4, 5, 2}), Packing({4})}, {tensor({1, 5, 4, 6, 2}), Packing({5})}};
  const auto first = network.loss(batch).item<double>();
  optim::Adam optimizer(adapters.parameters("a"), {.lr = 0.02});
  for (int step = 0; step < 30; ++step) {
    optimizer.zero_grad();
    network.loss(batch).backward();
    optimizer.step();
  }
  const Tensor last = network.loss(batch);
  CHECK(last.item<double>() < first / 3);
  check_throws([&] { model.save(folder.path("model")); }, "merge()");
  adapters.merge("a");
  model.save(folder.path("model"));
  check_close(models::Inflector::load(folder.path("model")).network().loss(batch), last, 1e-4, 1e-5);
}

}  // namespace
}  // namespace wick::test
