// Generating: sampling, stop strings, streaming, and sequences that join and leave a batch.
#include <cmath>

#include "models/language/sampling.h"
#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"

namespace wick::test {
namespace {

using models::Finish;
using models::generate;
using models::GenerateOptions;
using models::LanguageModel;
using Ids = std::vector<int64_t>;

TEST_CASE("generate: tokens are drawn by the temperature, top-k and top-p") {
  const std::vector<float> logits = {std::log(0.1F), std::log(0.4F), -INFINITY, std::log(0.3F), std::log(0.2F)};
  const auto counts = [&](const GenerateOptions& options) {
    Ids found(logits.size());
    for (int i = 0; i < 630; ++i) ++found[models::choose_token(logits, options, (i + 0.5) / 630).value_or(2)];
    return found;
  };
  CHECK(counts({}) == Ids{0, 630, 0, 0, 0});
  CHECK(counts({.temperature = 1e-300}) == Ids{0, 630, 0, 0, 0});
  CHECK(counts({.temperature = 1}) == Ids{63, 252, 0, 189, 126});
  CHECK(counts({.temperature = 0.5}) == Ids{21, 336, 0, 189, 84});
  CHECK(counts({.temperature = 1, .top_k = 3}) == Ids{0, 280, 0, 210, 140});
  CHECK(counts({.temperature = 1, .top_p = 0.75}) == Ids{0, 280, 0, 210, 140});
  CHECK(counts({.temperature = 1, .top_k = 3, .top_p = 0.75}) == Ids{0, 360, 0, 270, 0});
  CHECK_FALSE(models::choose_token(std::vector{1.0F, NAN, 2.0F}, {}, 0));
}

TEST_CASE("generate: streamed text holds whole characters, and nothing of a stop string") {
  const auto pieces = [](const std::string& text, const GenerateOptions& options) {
    std::string shown;
    const auto completion =
        generate(reciting(text), {"?"}, options, [&](const models::Piece& piece) { shown += piece.text + "|"; })[0];
    return shown + (completion.finish == Finish::kStop ? "stop" : "length");
  };
  CHECK(pieces("a€", {}) == "a|||€||stop");
  CHECK(pieces("a€", {.max_tokens = 3}) == "a||\uFFFD|length");
  CHECK(pieces("xaaab!", {.stop = {"!", "aab"}}) == "x|||a||stop");
  CHECK(pieces("xaa", {.max_tokens = 3, .stop = {"aab"}}) == "x||aa|length");
  CHECK(pieces("abc", {.stop = {"bc", "abc"}}) == "|||stop");
  CHECK(generate(reciting("hi"), {""})[0].tokens == Ids{'h', 'i', 256});
  CHECK(generate(reciting("hi"), {"?"}, {.max_tokens = 5, .ignore_eos = true})[0].tokens.size() == 5);
}

TEST_CASE("generate: the context bounds the prompt and the answer") {
  const LanguageModel model = tiny_model("llama");
  check_throws(
      [&] {
        generate(model, {"a", std::string(49, 'a')});
      },
      "the prompt has 49 tokens, but the model's context holds 48");
  CHECK(generate(model, {std::string(48, 'a')}, {.ignore_eos = true})[0].tokens.size() == 1);
  CHECK(generate(model, {std::string(40, 'a')}, {.ignore_eos = true})[0].tokens.size() == 9);
  check_throws([&] { generate(model, {"a"}, {.temperature = NAN}); }, "temperature");
  check_throws([&] { generate(model, {"a"}, {.adapter = "absent"}); }, "no adapter");
}

TEST_CASE("generate: sequences that join and leave get what they would get alone") {
  const LanguageModel model = tiny_model("llama", {{"max_position_embeddings", 700}});
  add_random_adapter(model.adapters(), "a", everywhere(2));
  add_random_adapter(model.adapters(), "b", everywhere(3));
  model.network().train();
  const std::vector<std::string> prompts = {"same", "same", std::string(300, 'x') + std::string(300, 'y'), "same",
                                            "same"};
  const std::vector<GenerateOptions> options = {{.max_tokens = 9, .adapter = "b"},
                                                {.max_tokens = 3, .adapter = "a"},
                                                {.max_tokens = 4, .adapter = ""},
                                                {.max_tokens = 8, .temperature = 1, .seed = 5, .adapter = "b"},
                                                {.max_tokens = 99}};

  models::TextGenerator generator(model);
  std::vector<Ids> together(prompts.size());
  for (size_t step = 0; step < prompts.size() || generator.size() > 0; ++step) {
    if (step < prompts.size()) generator.add(bytes_of(prompts[step]), options[step]);
    if (step == 6) generator.cancel(4);
    for (const models::Piece& piece : generator.step()) together[piece.sequence].push_back(piece.token.value_or(-1));
  }
  for (size_t i = 0; i < 4; ++i) CHECK(together[i] == generate(model, {prompts[i]}, options[i])[0].tokens);
  CHECK(together[4].size() == 2);
  CHECK(model.network().is_training());
  model.network().eval();
  CHECK(together[2][0] == argmax(model.next_logits({{bytes_of(prompts[2])}, {""}})).item<int64_t>());

  // Nothing is left of an adapter when other weights take its name.
  const NamedTensors other = model.adapters().state_dict("b");
  model.adapters().remove("a");
  model.adapters().add("a", everywhere(3), other);
  CHECK(generate(model, {"same"}, {.max_tokens = 9, .adapter = "a"})[0].tokens == together[0]);
}

TEST_CASE("generate: a damaged adapter fails its own sequence alone") {
  const LanguageModel model = tiny_model("gpt2");
  add_random_adapter(model.adapters(), "bad", everywhere(1), 1e30);
  models::TextGenerator generator(model);
  generator.add({1}, {.adapter = "bad"});
  generator.add({1}, {.ignore_eos = true, .adapter = ""});
  for (const models::Piece& piece : generator.step())
    CHECK(piece.finish == (piece.sequence == 0 ? Finish::kFailed : Finish::kNotYet));
  CHECK(generator.size() == 1);
  check_throws([&] { generate(model, {"a"}); }, "not finite");
  generator.add({1}, {.adapter = "bad"});
  model.adapters().remove("bad");
  CHECK(generator.step().front().finish == Finish::kFailed);
  CHECK(generator.size() == 1);
}

}  // namespace
}  // namespace wick::test
