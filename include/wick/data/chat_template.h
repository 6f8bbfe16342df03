// Turns a conversation into a model's prompt, by the model's own Jinja template. docs/chat-templates.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wick/data/text_dataset.h"
#include "wick/data/tokenizer.h"
#include "wick/json.h"

namespace wick::data {

/// One turn of a conversation that is all text.
struct ChatMessage {
  std::string role;     ///< Such as "system", "user" or "assistant".
  std::string content;  ///< UTF-8.
};

/// What a template is given besides the messages.
struct ChatOptions {
  bool add_generation_prompt = true;  ///< Whether the text ends with the header of the assistant's next turn.
  Json tools = nullptr;               ///< A list of JSON schemas, as in OpenAI's API.
  Json variables = nullptr;           ///< An object with more for the template, such as "enable_thinking".
};

/// The error about a conversation that is malformed, too large, or refused by the template: the fault of its sender.
struct InvalidChat : Error {
  using Error::Error;
};

/// A chat template, which gives what Transformers' apply_chat_template() gives. It never changes, so copies share it
/// and several threads may use one at once.
///
/// Messages are ChatMessages, or a JSON list of objects as in OpenAI's API, which may have tool calls and content
/// parts.
class ChatTemplate {
 public:
  /// From Jinja source. The `special_tokens` are variables such as {"eos_token", "</s>"}.
  explicit ChatTemplate(std::string_view source, const std::map<std::string, std::string>& special_tokens = {});

  /// The template of a model's folder, with its special tokens. It is an error if there is none.
  static ChatTemplate load(const std::string& folder);
  /// The same from the bytes of files by their names, or nothing if they hold no template. `where` starts messages.
  static std::optional<ChatTemplate> from_files(const std::map<std::string, std::string>& files,
                                                const std::string& where);
  /// The names of the files that those two look at.
  static std::vector<std::string> file_names();

  /// The prompt as text. To run a model use encode(), since text no longer tells a special token from its spelling.
  std::string render(const std::vector<ChatMessage>& messages, const ChatOptions& options = {}) const;
  std::string render(const Json& messages, const ChatOptions& options = {}) const;

  /// The prompt as ids. Nothing in the messages or the options becomes a special token.
  std::vector<int64_t> encode(const Tokenizer& tokenizer, const std::vector<ChatMessage>& messages,
                              const ChatOptions& options = {}) const;
  std::vector<int64_t> encode(const Tokenizer& tokenizer, const Json& messages, const ChatOptions& options = {}) const;

  /// A whole conversation to learn from, in which only the assistant's turns are predicted: what the template has in
  /// {% generation %}, or else each turn from after its header to its end-of-turn token. That is the first of `stops`,
  /// the ids at which the model ends a text, if the turn has one. No generation prompt is added.
  TokenSequence encode_example(const Tokenizer& tokenizer, const Json& messages, const ChatOptions& options = {},
                               const std::vector<int64_t>& stops = {}) const;

 private:
  struct State;
  explicit ChatTemplate(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// Messages with the tools and variables that were saved with them.
struct Conversation {
  Json messages = nullptr;  ///< A list of objects.
  ChatOptions options{};    ///< With the generation prompt.
};

/// Reads a JSON file that holds a list of messages, an object with "messages" and perhaps "tools", or a message a line.
Conversation read_conversation(const std::string& path);

}  // namespace wick::data
