// Small random language models that read bytes.
#pragma once

#include "tests/support/adapters.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/temp_dir.h"
#include "wick/models/language_model.h"
#include "wick/ops.h"

namespace wick::test {

inline constexpr const char* kModelTypes[] = {"gpt2", "llama"};

// GPT-2 knows its sizes by Llama's names too, but for the MLP's. The `changes` take the place of these fields.
inline Json tiny_config(const std::string& type, const std::vector<std::pair<std::string, Json>>& changes = {}) {
  std::vector<std::pair<std::string, Json>> fields = {{"model_type", type},
                                                      {"vocab_size", 257},
                                                      {"max_position_embeddings", 48},
                                                      {"num_hidden_layers", 2},
                                                      {"hidden_size", 32},
                                                      {"num_attention_heads", 4},
                                                      {"bos_token_id", 256},
                                                      {"eos_token_id", 256},
                                                      {"tie_word_embeddings", true},
                                                      {type == "gpt2" ? "n_inner" : "intermediate_size", 64}};
  if (type != "gpt2")
    fields.insert(fields.end(), {{"num_key_value_heads", 2}, {"head_dim", 8}, {"rms_norm_eps", 1e-5}});
  fields.insert(fields.end(), changes.begin(), changes.end());
  return Json::object(fields);
}

// Its weights are large enough for every token and position to matter.
inline models::LanguageModel tiny_model(const std::string& type,
                                        const std::vector<std::pair<std::string, Json>>& changes = {}) {
  const TempDir folder;
  manual_seed(1);
  models::LanguageModel model(tiny_config(type, changes), {},
                              data::Tokenizer::load(folder.write("tokenizer.json", byte_tokenizer_json())));
  for (const Tensor& parameter : model.network().parameters())
    parameter.detach().add_(0.2 * randn_like(parameter.detach()));
  model.network().eval();
  return model;
}

// A model that says `text` after a prompt of one token, and then ends: each position holds its answer's embedding.
inline models::LanguageModel reciting(const std::string& text) {
  models::LanguageModel model = tiny_model("gpt2");
  const NamedTensors state = model.network().state_dict();
  for (const auto& [name, values] : state) {
    if (name.find("c_proj") != std::string::npos || name.find("ln_f") != std::string::npos)
      values.fill_(name.ends_with("ln_f.weight") ? 1 : 0);
  }
  const Tensor table = state.at("lm_head.weight");
  table.copy_(layer_norm(table, 32));
  for (size_t i = 0; i <= text.size(); ++i) {
    state.at("transformer.wpe.weight")[static_cast<int64_t>(i)] =
        100 * table[i < text.size() ? static_cast<unsigned char>(text[i]) : 256];
  }
  return model;
}

// An adapter for every layer, the two ends included.
inline nn::LoraConfig everywhere(int64_t rank) {
  return {.r = rank, .target_pattern = ".*(_proj|c_attn|c_fc|wte|wpe|embed_tokens|lm_head)"};
}

inline std::vector<int64_t> bytes_of(const std::string& text) { return {text.begin(), text.end()}; }

}  // namespace wick::test
