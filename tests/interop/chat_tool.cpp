// Renders conversations for chat_template_test.py: for each line of JSON on standard input it prints one.
#include <iostream>

#include "wick/data/chat_template.h"

namespace {

using namespace wick;

Json numbers(const std::vector<int64_t>& values) { return Json::array({values.begin(), values.end()}); }

// With a tokenizer it gives ids, and with "stops" too those of an example to learn from.
Json answer(const Json& request, const std::optional<data::Tokenizer>& tokenizer) {
  const data::ChatTemplate chat(request["template"].text(), request["special_tokens"].named_texts());
  const data::ChatOptions options{request["add_generation_prompt"].boolean(), request["tools"], request["variables"]};
  const Json messages = request["messages"];
  if (!tokenizer) return Json::object({{"text", chat.render(messages, options)}});
  if (!request.has("stops")) return Json::object({{"ids", numbers(chat.encode(*tokenizer, messages, options))}});
  const data::TokenSequence example =
      chat.encode_example(*tokenizer, messages, options, request["stops"].integers(0, INT32_MAX));
  return Json::object({{"ids", numbers(example.tokens)}, {"predicted", numbers(example.predicted_indices())}});
}

}  // namespace

int main(int argc, char** argv) {
  std::optional<data::Tokenizer> tokenizer;
  if (argc > 1) tokenizer = data::Tokenizer::load(argv[1]);
  for (std::string line; std::getline(std::cin, line);) {
    try {
      std::cout << answer(Json::parse(line), tokenizer).line();
    } catch (const Error& error) {
      std::cout << Json::object({{"error", error.what()}}).line();
    }
  }
}
