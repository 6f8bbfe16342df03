// A conversation with an instruct model. docs/chat.md describes it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "wick/data/chat_template.h"
#include "wick/models/generation.h"

namespace wick::models {

/// The error about a conversation that leaves no room for a reply in the model's context.
struct ContextFull : Error {
  using Error::Error;
};

/// The messages so far and their KV cache, so that each turn reads only what is new. A copy goes on independently of
/// the original. It is for one thread at a time, and several may share a model.
class Chat {
 public:
  /// Starts after these messages, such as one with the role "system". Throws if the model has no chat template.
  explicit Chat(LanguageModel model, std::vector<data::ChatMessage> messages = {}, data::ChatOptions options = {});

  /// Adds the user's message and the model's reply, which ends at LanguageModel::end_of_turn() or as the options say.
  /// `on_piece` sees the reply as it comes. After an exception, also one from `on_piece`, the messages are as before.
  Completion reply(const std::string& text, const GenerateOptions& options = {},
                   const std::function<void(const Piece&)>& on_piece = {});

  /// They may be changed between turns, as may the model's weights and adapters: the cache is used as far as it holds.
  /// @{
  std::vector<data::ChatMessage>& messages() { return messages_; }
  const std::vector<data::ChatMessage>& messages() const { return messages_; }
  /// @}

 private:
  LanguageModel model_;
  std::vector<data::ChatMessage> messages_;
  data::ChatOptions options_;
  PromptCache cache_;
};

}  // namespace wick::models
