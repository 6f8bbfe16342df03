// Tokenizes documents and cuts them into sequences.
#include "wick/data/text_dataset.h"

#include <algorithm>

#include "data/text_file.h"
#include "runtime/fail.h"

namespace wick::data {

std::vector<TokenSequence> tokenize_documents(const Documents& documents, const Tokenizer& tokenizer,
                                              const SequenceOptions& options) {
  if (options.window < 1 || options.window > options.context) {
    fail("tokenize_documents", "the window must be from 1 to the model's context of ", options.context, " tokens, not ",
         options.window);
  }
  std::vector<TokenSequence> sequences;
  std::vector<std::pair<int64_t, int64_t>> too_long;  // lines, and their tokens
  for (const Document& document : documents.items) {
    // The two are tokenized apart, as the prompt will be when the model is asked to complete it.
    std::vector<int64_t> tokens = tokenizer.encode(document.prompt.value_or(""));
    const int64_t given = std::max<int64_t>(std::ssize(tokens), 1);
    const std::vector<int64_t> text = tokenizer.encode(document.text, !document.prompt);
    if (!document.prompt) tokens.clear();
    tokens.insert(tokens.end(), text.begin(), text.end());
    if (!documents.plain && options.eos && (text.empty() || text.back() != *options.eos))
      tokens.push_back(*options.eos);

    const int64_t inputs = std::ssize(tokens) - 1;
    if (document.prompt && inputs > options.context) too_long.emplace_back(document.line, inputs);
    if (document.prompt && inputs >= given) sequences.push_back({tokens, given});
    for (int64_t first = 0; !document.prompt && first < inputs; first += options.window) {
      sequences.push_back({{tokens.begin() + first, tokens.begin() + std::min(first + options.window, inputs) + 1}});
    }
  }
  if (!too_long.empty()) {
    std::string others;
    for (size_t i = 1; i < std::min<size_t>(too_long.size(), 20); ++i)
      others += concat(i == 1 ? concat("; ", too_long.size(), " lines are too long, also ") : ", ", too_long[i].first);
    fail(location(documents.path, too_long[0].first), "the prompt and completion have ", too_long[0].second,
         " tokens, but the model's context holds ", options.context, others);
  }
  if (sequences.empty())
    fail(location(documents.path, 0), "there is nothing to predict: a text needs at least two tokens");
  return sequences;
}

}  // namespace wick::data
