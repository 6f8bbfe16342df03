// A small random language model with a chat template.
#pragma once

#include "tests/support/tiny_language_model.h"

namespace wick::test {

inline constexpr const char* kChatTemplate =
    "{% for m in messages %}{% if m.content == 'rude' %}{{ raise_exception('Mind your words') }}{% endif %}"
    "{{ m.role }}:{{ m.content }}<|endoftext|>{% endfor %}{% if add_generation_prompt %}assistant:{% endif %}";

// It says only printable ASCII, so a reply has the same tokens when it comes back as text, and it never ends its turn.
inline void save_chat_model(const std::string& folder, int64_t context = 2000) {
  const models::LanguageModel model =
      tiny_model("llama", {{"max_position_embeddings", context}, {"tie_word_embeddings", false}});
  const Tensor head = model.network().state_dict().at("lm_head.weight");
  head.slice(0, 0, ' ').fill_(0);
  head.slice(0, 127).fill_(0);
  model.save(folder);
  write_file(folder + "/chat_template.jinja", kChatTemplate);
}

inline models::LanguageModel chat_model(int64_t context = 2000, const models::LanguageModelOptions& options = {}) {
  const TempDir folder;
  save_chat_model(folder.path(), context);
  return models::LanguageModel::load(folder.path(), options);
}

// To a message of one byte it says `text`, and then the tokenizer's eos_token, which its config does not name.
inline void save_reciting_chat_model(const std::string& folder, const std::string& text) {
  reciting(text).save(folder);
  write_file(folder + "/chat_template.jinja", "{{ messages[-1].content }}");
  write_file(folder + "/generation_config.json", R"({"eos_token_id": 0})");
  write_file(folder + "/tokenizer_config.json", R"({"eos_token": "<|endoftext|>"})");
}

}  // namespace wick::test
