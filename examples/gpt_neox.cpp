// GPT-NeoX, the architecture of Pythia, which wick does not ship. This file is all that it takes for loading, 8-bit
// weights, generation, LoRA and serving. docs/tour/9-adding-a-model.md walks through it.
#include <wick/models/decoder.h>
#include <wick/models/generation.h>
#include <wick/serve/models.h>
#include <wick/serve/server.h>
#include <wick/train/lora.h>

#include <iostream>

namespace neox {

using namespace wick;
using namespace wick::models;

struct Block {
  Block(const Scope& at, const Config& config, int64_t width, int64_t heads, Rotary positions)
      : head_size(width / heads),
        is_parallel(config.flag("use_parallel_residual", true)),
        rotary(std::move(positions)) {
    const double eps = config.positive("layer_norm_eps", 1e-5);
    const int64_t inner = config.size("intermediate_size", 24576);
    const bool bias = config.flag("attention_bias", true);
    attention_norm = at.layer_norm("input_layernorm", width, eps);
    query_key_value = at.linear("attention.query_key_value", width, 3 * width, {.bias = bias});
    dense = at.linear("attention.dense", width, width, {.bias = bias});
    mlp_norm = at.layer_norm("post_attention_layernorm", width, eps);
    mlp = {.up = at.linear("mlp.dense_h_to_4h", width, inner),
           .down = at.linear("mlp.dense_4h_to_h", inner, width),
           .activation = config.activation("hidden_act", Activation::kGelu)};
    // Older files hold the causal mask and the rotary frequencies.
    for (const char* name : {"bias", "masked_bias", "rotary_emb.inv_freq"}) (at / "attention").ignore(name);
  }

  Tensor operator()(const Tensor& x, const Pass& pass) const {
    // Each head has its query, key and value side by side.
    const std::vector<Tensor> qkv = query_key_value(attention_norm(x)).view({x.size(0), -1, 3, head_size}).unbind(2);
    const Tensor heads =
        attend(pass, rotary(qkv[0], pass), rotary(qkv[1], pass), qkv[2], {.causal = Causal::kBottomRight});
    const Tensor mixed = x + dense(heads);
    return mixed + mlp(mlp_norm(is_parallel ? x : mixed));
  }

  int64_t head_size;
  bool is_parallel;  // whether the MLP reads the block's input, beside attention
  Rotary rotary;
  nn::Slot<nn::Layer> attention_norm, query_key_value, dense, mlp_norm;
  Mlp mlp;
};

struct GptNeoX : Decoder {
  GptNeoX(const Scope& at, const Config& config) {
    const int64_t width = config.size("hidden_size", 6144);
    const int64_t heads = config.size("num_attention_heads", 64);
    config.require(width % heads == 0, "the width ", width, " cannot be cut evenly into ", heads, " heads");
    for (const char* name : {"attention_dropout", "hidden_dropout"}) {
      if (config.probability(name, 0) > 0) config[name].refuse();
    }
    const Rotary rotary = Rotary::read(config, width / heads, config.size("max_position_embeddings", 2048),
                                       config.positive("rotary_emb_base", 10000), config.positive("rotary_pct", 0.25));
    vocab_size = config.size("vocab_size", 50432);
    context = rotary.context();
    lora_targets = {"query_key_value"};

    const Scope body = at.body("gpt_neox");
    if (config.flag("tie_word_embeddings", false)) (body / "embed_in").tie(at / "embed_out");
    embedding = body.embedding("embed_in", vocab_size, width);
    for (int64_t i = 0; i < config.size("num_hidden_layers", 44); ++i)
      layers.emplace_back(Block(body / "layers" / i, config, width, heads, rotary));
    norm = body.layer_norm("final_layer_norm", width, config.positive("layer_norm_eps", 1e-5));
    head = at.linear("embed_out", width, vocab_size, {.bias = false});
  }
};

const Architectures kRows = {Architecture::of<GptNeoX>("gpt_neox", "GPTNeoXForCausalLM")};

constexpr const char* kUsage = R"(usage: gpt_neox generate MODEL PROMPT     MODEL is a folder, an id or an adapter
       gpt_neox lora MODEL DATA OUT       trains an adapter on text or JSON Lines
       gpt_neox serve MODEL PORT          until Enter is pressed
       gpt_neox new FOLDER                a tiny random model for 257 tokens; add a tokenizer.json
)";

int run(const std::vector<std::string>& words) {
  const auto is = [&](const char* command, size_t count) { return words.size() == count && words[0] == command; };
  const auto load = [&] { return LanguageModel::load(words[1], {.weights = kInt8}, kRows); };
  if (is("generate", 3)) {
    std::cout << generate(load(), {words[2]}, {.max_tokens = 32})[0].text << '\n';
  } else if (is("lora", 4)) {
    const train::LoraOptions lora{.model = words[1], .weights = kInt8, .architectures = kRows};
    const train::Progress done = train::fit_lora(data::read_documents(words[2]), {}, {.out = words[3]}, lora);
    std::cout << "the perplexity is " << done.best_score.value_or(0) << '\n';
  } else if (is("serve", 3)) {
    serve::Server server({.port = std::stoi(words[2])});
    server.add("neox", serve::deploy(load()));
    std::cout << "port " << server.start() << std::endl;
    std::cin.get();
  } else if (is("new", 2)) {
    const Json config = Json::parse(R"({"model_type": "gpt_neox", "vocab_size": 257, "hidden_size": 64,
        "intermediate_size": 128, "num_attention_heads": 2, "num_hidden_layers": 2, "eos_token_id": 256})");
    LanguageModel(config, {}, {}, kRows).save(words[1]);
  } else {
    std::cerr << kUsage;
    return 2;
  }
  return 0;
}

}  // namespace neox

int main(int argc, char** argv) {
  try {
    return neox::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
