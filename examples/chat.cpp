// Two turns with an instruct model, printed as they come. The second reads only what is new:
//   scripts/example chat HuggingFaceTB/SmolLM2-135M-Instruct
#include <wick/models/chat.h>

#include <iostream>

using namespace wick;

int main(int argc, char** argv) {
  const auto model = models::LanguageModel::load(argc > 1 ? argv[1] : "HuggingFaceTB/SmolLM2-135M-Instruct");
  models::Chat chat(model, {{"system", "Answer in one sentence."}});
  models::Completion reply;
  for (const char* question : {"What is the capital of France?", "Which river runs through it?"}) {
    std::cout << "> " << question << '\n';
    reply = chat.reply(question, {.max_tokens = 40},
                       [](const models::Piece& piece) { std::cout << piece.text << std::flush; });
    std::cout << "\n(" << reply.cached_tokens << " of " << reply.prompt_tokens << " tokens came from the cache)\n";
  }
  return reply.cached_tokens > 0 ? 0 : 1;
}
