// Tokenizes documents and cuts them into sequences.
#include "wick/data/text_dataset.h"

#include <algorithm>

#include "data/chat/conversation.h"
#include "data/text/text_file.h"
#include "data/varint.h"
#include "runtime/fail.h"

namespace wick::data {
namespace {

// Each window starts with the last token of the one before it. The ids of a long text are never all held.
void add_windows(const std::string& text, const Tokenizer& tokenizer, int64_t size, std::optional<int64_t> eos,
                 TokenSequences& sequences) {
  TokenSequence window;
  const auto add = [&](int64_t id) {
    window.tokens.push_back(id);
    if (window.predicted() < size) return;
    sequences.push_back(window);
    window.tokens = {id};
  };
  tokenizer.for_each_id(text, true, add);
  if (eos && (window.tokens.empty() || window.tokens.back() != *eos)) add(*eos);
  if (window.predicted() > 0) sequences.push_back(window);
}

// The two are tokenized apart, as the prompt will be when the model is asked to complete it.
TokenSequence join_pair(const std::string& prompt, const std::string& completion, const Tokenizer& tokenizer,
                        std::optional<int64_t> eos) {
  TokenSequence pair{tokenizer.encode(prompt)};
  pair.given = std::max<int64_t>(std::ssize(pair.tokens), 1);
  const std::vector<int64_t> ids = tokenizer.encode(completion, false);
  pair.tokens.insert(pair.tokens.end(), ids.begin(), ids.end());
  if (eos && (ids.empty() || ids.back() != *eos)) pair.tokens.push_back(*eos);
  return pair;
}

TokenSequence encode_conversation(const Document& document, const std::string& where, const Tokenizer& tokenizer,
                                  const SequenceOptions& options) {
  if (options.chat_template == nullptr) fail(where, "\"messages\" need a model with a chat template");
  const Conversation chat = conversation_in(Json::parse(document.text, where));
  try {
    return options.chat_template->encode_example(tokenizer, chat.messages, chat.options, options.stops);
  } catch (const InvalidChat& error) {
    fail(where, error.what());
  }
}

}  // namespace

int64_t TokenSequence::predicted() const {
  int64_t count = std::ssize(tokens) - given;
  for (const auto& [begin, end] : also_given) count -= end - begin;
  return count;
}

std::vector<int64_t> TokenSequence::predicted_indices() const {
  std::vector<int64_t> indices;
  int64_t next = given;
  for (const auto& [begin, end] : also_given) {
    if (begin < next || end < begin || end > std::ssize(tokens))
      fail("TokenSequence", "the span from ", begin, " to ", end, " is not within ", next, " to ", tokens.size());
    while (next < begin) indices.push_back(next++);
    next = end;
  }
  while (next < std::ssize(tokens)) indices.push_back(next++);
  return indices;
}

std::string TokenSequence::to_bytes() const {
  std::string bytes;
  put(bytes, tokens);
  put(bytes, given);
  for (const auto& [begin, end] : also_given) {
    put(bytes, begin);
    put(bytes, end);
  }
  return bytes;
}

TokenSequence TokenSequence::from_bytes(std::string_view bytes) {
  TokenSequence sequence{take_numbers(bytes), take_number(bytes)};
  while (!bytes.empty()) {
    const int64_t begin = take_number(bytes);
    sequence.also_given.emplace_back(begin, take_number(bytes));
  }
  return sequence;
}

TokenSequences tokenize_documents(const Documents& documents, const Tokenizer& tokenizer,
                                  const SequenceOptions& options) {
  if (options.window < 1 || options.window > options.context) {
    fail("tokenize_documents", "the window must be from 1 to the model's context of ", options.context, " tokens, not ",
         options.window);
  }
  const std::optional<int64_t> eos = documents.plain ? std::nullopt : options.eos;
  TokenSequences sequences;
  std::vector<std::pair<int64_t, int64_t>> too_long;  // lines, and their tokens
  const char* first_too_long = "";
  for (const Document& document : documents.items) {
    if (!document.prompt && !document.is_conversation) {
      add_windows(document.text, tokenizer, options.window, eos, sequences);
      continue;
    }
    const TokenSequence whole =
        document.prompt ? join_pair(*document.prompt, document.text, tokenizer, eos)
                        : encode_conversation(document, location(documents.path, document.line), tokenizer, options);
    const int64_t inputs = std::ssize(whole.tokens) - 1;
    if (too_long.empty())
      first_too_long = document.prompt ? "the prompt and completion have " : "the conversation has ";
    if (inputs > options.context) too_long.emplace_back(document.line, inputs);
    if (whole.predicted() > 0) sequences.push_back(whole);
  }
  if (!too_long.empty()) {
    std::string others;
    for (size_t i = 1; i < std::min<size_t>(too_long.size(), 20); ++i)
      others += concat(i == 1 ? concat("; ", too_long.size(), " lines are too long, also ") : ", ", too_long[i].first);
    fail(location(documents.path, too_long[0].first), first_too_long, too_long[0].second,
         " tokens, but the model's context holds ", options.context, others);
  }
  if (sequences.empty())
    fail(location(documents.path, 0), "there is nothing to predict: a text needs at least two tokens");
  return sequences;
}

}  // namespace wick::data
