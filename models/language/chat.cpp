// One turn of a conversation: render all of it again, and read what the cache does not hold.
#include "wick/models/chat.h"

#include "models/language/generation_checks.h"
#include "runtime/fail.h"

namespace wick::models {

Chat::Chat(LanguageModel model, std::vector<data::ChatMessage> messages, data::ChatOptions options)
    : model_(std::move(model)), messages_(std::move(messages)), options_(std::move(options)) {
  model_.tokenizer();
  model_.chat_template();
}

Completion Chat::reply(const std::string& text, const GenerateOptions& options,
                       const std::function<void(const Piece&)>& on_piece) {
  const int64_t context = model_.config().context;
  if (std::ssize(text) > kMostBytesPerToken * context) {
    throw ContextFull(concat("chat: a message of ", text.size(), " bytes is too long for the model's context of ",
                             context, " tokens"));
  }
  std::vector<data::ChatMessage> messages = messages_;
  messages.push_back({"user", text});
  std::vector<int64_t> prompt = model_.chat_template().encode(model_.tokenizer(), messages, options_);
  Completion completion{.prompt_tokens = std::ssize(prompt)};
  if (completion.prompt_tokens >= context) {
    throw ContextFull(concat("chat: with this message the conversation has ", completion.prompt_tokens,
                             " tokens, which leaves no room for a reply in the model's context of ", context));
  }

  GenerateOptions own = options;
  own.is_new_text = true;
  for (const int64_t token : model_.end_of_turn()) own.end_tokens.push_back(token);
  TextGenerator generator(model_);
  generator.add(std::move(prompt), own, &cache_);
  while (generator.size() > 0) {
    for (const Piece& piece : generator.step()) {
      completion.add(piece);
      if (on_piece) on_piece(piece);
    }
  }
  messages.push_back({"assistant", completion.text});
  messages_ = std::move(messages);
  return completion;
}

}  // namespace wick::models
