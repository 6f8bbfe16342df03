// Training and scoring on conversations, of which only the assistant's turns count.
#include "tests/support/chat_tokenizer.h"
#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"
#include "wick/data/chat_template.h"
#include "wick/train/lora.h"

namespace wick::test {
namespace {

const char* const kTwoTurns =
    R"({"messages": [{"role": "user", "content": "ab"}, {"role": "assistant", "content": "c"},)"
    R"( {"role": "user", "content": "d"}, {"role": "assistant", "content": "ef"}]})";

struct Chats {
  Chats() {
    manual_seed(1);
    const models::LanguageModel model(tiny_config("llama", {{"vocab_size", 270}}), {}, chat_tokenizer());
    for (const Tensor& parameter : model.network().parameters())
      parameter.detach().add_(0.2 * randn_like(parameter.detach()));
    model.save(base);
    folder.write("base/chat_template.jinja",
                 "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}"
                 "{{ '<|assistant|>' if add_generation_prompt }}");
  }

  data::Documents read(const std::string& lines) const { return data::read_documents(folder.write("f.jsonl", lines)); }

  TempDir folder;
  std::string base = folder.path("base");
};

TEST_CASE_FIXTURE(Chats, "conversations: the loss is that of the assistant's tokens") {
  const models::LanguageModel model = models::LanguageModel::load(base);
  const std::vector<int64_t> ids =
      model.tokenizer().encode("<|user|>ab<|end|><|assistant|>c<|end|><|user|>d<|end|><|assistant|>ef<|end|>");
  const Tensor scores = log_softmax(model.logits({{ids}}), 1);
  double sum = 0;
  for (const int64_t i : {5, 6, 11, 12, 13}) sum -= scores[i - 1][ids[i]].item<double>();
  const models::Perplexity result = model.evaluate(model.tokenize(read(concat(kTwoTurns, '\n', kTwoTurns))));
  CHECK(result.tokens == 10);
  CHECK(result.loss == doctest::Approx(sum / 5).epsilon(1e-5));
  check_throws([&] { model.loss({{ids, 5, {{3, 7}}}}); }, "the span from 3 to 7");
}

TEST_CASE_FIXTURE(Chats, "conversations: an adapter learns each turn") {
  const std::string out = folder.path("adapter");
  train::fit_lora(read(kTwoTurns), {}, {.out = out, .recipe = {.max_steps = 40, .lr = 0.02}},
                  {.model = base, .targets = {"all-linear"}});
  const models::LanguageModel model = models::LanguageModel::load(out);
  const auto next = [&](const std::vector<data::ChatMessage>& messages) {
    return argmax(model.next_logits({{model.chat_template().encode(model.tokenizer(), messages)}}), 1).item<int64_t>();
  };
  CHECK(next({{"user", "ab"}}) == 'c');
  CHECK(next({{"user", "ab"}, {"assistant", "c"}, {"user", "d"}}) == 'e');
}

TEST_CASE_FIXTURE(Chats, "conversations: what cannot be learnt is an error with its line") {
  const models::LanguageModel model = models::LanguageModel::load(base);
  const auto second = [&](const std::string& role, const std::string& content) {
    model.tokenize(
        read(concat(kTwoTurns, "\n", R"({"messages": [{"role": ")", role, R"(", "content": ")", content, "\"}]}")));
  };
  check_throws([&] { second("user", "a"); }, "f.jsonl:2: the conversation has no turn");
  check_throws([&] { second("assistant", std::string(60, 'a')); }, "f.jsonl:2: the conversation has 61 tokens");
  check_throws([&] { tiny_model("gpt2").tokenize(read(kTwoTurns)); }, "no chat template");
}

}  // namespace
}  // namespace wick::test
