// Small random language models that read bytes.
#pragma once

#include "tests/support/adapters.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/temp_dir.h"
#include "wick/models/language_model.h"

namespace wick::test {

inline constexpr const char* kModelTypes[] = {"gpt2", "llama"};

inline models::LanguageModelConfig tiny_config(const std::string& type) {
  return {.model_type = type,
          .vocab_size = 257,
          .context = 48,
          .layers = 2,
          .hidden_size = 32,
          .intermediate_size = 64,
          .heads = 4,
          .key_value_heads = type == "gpt2" ? 4 : 2,
          .head_size = 8,
          .activation = type == "gpt2" ? Activation::kGeluTanh : Activation::kSilu,
          .attention_dropout = type == "gpt2" ? 0.1 : 0,
          .bos = 256,
          .eos = {256},
          .embedding_dropout = 0.1,
          .residual_dropout = 0.1};
}

// Its weights are large enough for every token and position to matter.
inline models::LanguageModel tiny_model(const models::LanguageModelConfig& config) {
  const TempDir folder;
  manual_seed(1);
  models::LanguageModel model(config, {}, data::Tokenizer::load(folder.write("tokenizer.json", byte_tokenizer_json())));
  for (const Tensor& parameter : model.network().parameters())
    parameter.detach().add_(0.2 * randn_like(parameter.detach()));
  model.network().eval();
  return model;
}

inline models::LanguageModel tiny_model(const std::string& type) { return tiny_model(tiny_config(type)); }

// An adapter for every layer, the two ends included.
inline nn::LoraConfig everywhere(int64_t rank) {
  return {.r = rank, .target_pattern = ".*(_proj|c_attn|c_fc|wte|wpe|embed_tokens|lm_head)"};
}

inline std::vector<int64_t> bytes_of(const std::string& text) { return {text.begin(), text.end()}; }

}  // namespace wick::test
