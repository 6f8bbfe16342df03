// A conversation as a template renders it, and its tokens, in which what the caller wrote stays text.
#pragma once

#include "data/chat/conversation.h"
#include "data/chat/syntax.h"

namespace wick::data {

// The origins of characters. The tools, the variables and the messages past the last origin share the first.
inline constexpr jinja::Origin kFromCaller = 1;
inline constexpr jinja::Origin kFirstMessage = 2;
inline constexpr size_t kMessagesToldApart = jinja::kLastOrigin - kFirstMessage + 1;

using SpecialTokens = std::map<std::string, std::string>;

// The templates by their names, from the first kind of file that has any.
std::map<std::string, std::string> find_template_sources(const std::map<std::string, std::string>& files,
                                                         const std::string& where);

struct ChatTemplate::State {
  // Its own special tokens go before the `others`.
  jinja::Text render(std::span<const Json> messages, const ChatOptions& options, const SpecialTokens& others) const;
  // The checked messages as they are if the template takes them so, and else with their text parts joined.
  std::vector<Json> suited(const Json& messages, const ChatOptions& options, const SpecialTokens& others) const;

  std::string source;  // of both trees
  jinja::Node tree;
  std::optional<jinja::Node> tool_tree;
  SpecialTokens special_tokens;
};

class Prompt {
 public:
  Prompt(const Tokenizer& tokenizer, jinja::TextView text, std::span<const Json> messages, std::string_view source);

  const std::vector<int64_t>& ids() const { return ids_; }

  // How many tokens end before a character, and how many begin before it.
  struct Cut {
    size_t ended;
    size_t begun;
  };
  Cut cut_at(size_t character);

 private:
  void release_ordinary_tokens(jinja::TextView text, std::span<const Json> messages, std::string_view source);

  const Tokenizer& tokenizer_;
  std::string text_;
  std::vector<size_t> starts_;  // the byte of each character, and the end
  std::vector<ByteRange> plain_;
  std::vector<int64_t> ids_;
  std::optional<Encoding> unguarded_;  // the text's tokens if nothing were plain
};

}  // namespace wick::data
