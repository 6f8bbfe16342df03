// Running language models: batches, caches, adapters for each sequence, and the loss.
#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"

namespace wick::test {
namespace {

using models::LanguageModel;

TEST_CASE("language model: three adapters and the bare base in one batch give the logits of four separate runs") {
  for (const char* type : kModelTypes) {
    const LanguageModel model = tiny_model(type);
    add_random_adapter(model.adapters(), "a", everywhere(2));
    add_random_adapter(model.adapters(), "b", {.r = 5, .use_rslora = true, .target_pattern = "all-linear"});
    add_random_adapter(model.adapters(), "c", {.target_modules = {"c_attn", "q_proj"}, .layers_to_transform = {1}});
    CHECK(model.adapters().parameters("c").size() == 2);
    const models::TokenBatch batch{{bytes_of("one"), bytes_of("another"), bytes_of("x"), bytes_of("the fourth")},
                                   {"a", "", "c", "b"}};
    std::vector<Tensor> apart;
    std::vector<Tensor> last;
    for (size_t i = 0; i < 4; ++i) {
      model.adapters().activate(batch.adapters[i]);
      last.push_back(apart.emplace_back(model.logits({{batch.sequences[i]}}))[-1]);
    }
    check_close(model.logits(batch), cat(apart), 0, 1e-4);
    check_close(model.next_logits(batch), stack(last), 0, 1e-4);
    CHECK(mismatch(model.logits({batch.sequences, {"", "", "", ""}}), cat(apart), 0, 0.1) != "");
  }
}

TEST_CASE("language model: caches of different lengths continue their sequences") {
  const NoGradGuard no_grad;
  for (const char* type : kModelTypes) {
    const LanguageModel model = tiny_model(type);
    const Tensor whole = model.logits({{bytes_of("abcdefghi"), bytes_of("uvwx")}});
    models::SequenceCache first;
    models::SequenceCache second;
    check_close(model.logits({.sequences = {bytes_of("abcde")}, .caches = {&first}}), whole.slice(0, 0, 5), 0, 1e-4);
    check_close(model.logits({.sequences = {bytes_of("fgh"), bytes_of("uvw")}, .caches = {&first, &second}}),
                cat({whole.slice(0, 5, 8), whole.slice(0, 9, 12)}), 0, 1e-4);
    check_close(model.next_logits({.sequences = {{'x'}, {'i'}}, .caches = {&second, &first}}),
                stack({whole[12], whole[8]}), 0, 1e-4);

    check_throws([&] { model.logits({.sequences = {std::vector<int64_t>(40)}, .caches = {&first}}); },
                 "49 tokens does not fit");
    check_throws([&] { model.logits({.sequences = {{1}, {2}}, .caches = {&first, &first}}); }, "a cache of its own");
    add_random_adapter(model.adapters(), "a", everywhere(1));
    check_throws([&] { model.logits({{{1}}, {"a"}, {&first}}); }, "another adapter");
    models::SequenceCache third;
    model.logits({{{1}}, {"a"}, {&third}});
    model.adapters().remove("a");
    add_random_adapter(model.adapters(), "a", everywhere(1));
    check_throws([&] { model.logits({{{1}}, {"a"}, {&third}}); }, "another adapter");
    check_throws([&] { model.logits({{{1}, {257}}}); }, "token 257");
    check_throws([&] { model.logits({{{1}, {}}}); }, "sequence 1 is empty");
  }
}

TEST_CASE("language model: the chunked loss and its gradients are those of the full logits, which it never holds") {
  // With this vocabulary, 33 tokens make a chunk.
  const LanguageModel model(tiny_config("llama", {{"vocab_size", 1 << 18}, {"hidden_size", 4}}));
  model.network().eval();
  add_random_adapter(model.adapters(), "a", everywhere(1));
  model.network().requires_grad_(true);
  const std::vector<data::TokenSequence> sequences = {
      {arange(49).to_vector<int64_t>()}, {{5}}, {arange(100, 147).to_vector<int64_t>(), 3}};
  const std::vector<Tensor> parameters = model.network().parameters();

  const Tensor chunked = model.loss(sequences, Reduction::kMean, {"a", "a", ""});
  const Tensor logits =
      model.logits({{arange(48).to_vector<int64_t>(), arange(100, 146).to_vector<int64_t>()}, {"a", ""}});
  const Tensor full = cross_entropy(logits, cat({arange(1, 49), tensor({-100, -100}), arange(103, 147)}));
  check_close(chunked, full);
  const std::vector<Tensor> actual = autograd::grad({3 * chunked}, parameters);
  const std::vector<Tensor> expected = autograd::grad({3 * full}, parameters);
  for (size_t i = 0; i < actual.size(); ++i)
    check_close(actual[i], expected[i], 0, 1e-3 * amax(abs(expected[i])).item<double>());

  reset_peak_memory_stats();
  CHECK(model.evaluate(sequences).tokens == 92);
  CHECK(memory_stats().peak_allocated - memory_stats().allocated < logits.nbytes() * 3 / 4);
  CHECK(model.loss({{{5}}}).item<double>() == 0);
}

TEST_CASE("language model: checkpointing changes no gradient, though another adapter is active by then") {
  for (const char* type : kModelTypes) {
    const LanguageModel model = tiny_model(type);
    nn::LoraConfig config = everywhere(2);
    config.lora_dropout = 0.2;
    add_random_adapter(model.adapters(), "a", config);
    model.network().train();
    const auto gradients = [&](bool checkpointing) {
      manual_seed(4);
      model.set_checkpointing(checkpointing);
      model.adapters().activate("a");
      const Tensor loss = model.loss({{bytes_of("some text")}, {bytes_of("more")}});
      model.adapters().activate("");
      return autograd::grad({loss}, model.adapters().parameters("a"));
    };
    const std::vector<Tensor> expected = gradients(false);
    const std::vector<Tensor> actual = gradients(true);
    for (size_t i = 0; i < actual.size(); ++i) CHECK(equal(actual[i], expected[i]));
  }
}

TEST_CASE("language model: documents become sequences that predict each token once") {
  const LanguageModel model = tiny_model("gpt2");
  const auto cut = [&](const data::Documents& documents) {
    std::string text;
    for (const data::TokenSequence& sequence : model.tokenize(documents, 3))
      text += model.tokenizer().decode(sequence.tokens) + std::to_string(sequence.given) + " ";
    return text;
  };
  CHECK(cut({.plain = true, .items = {{.text = "abcdefgh"}}}) == "abcd1 defg1 gh1 ");
  CHECK(cut({.items = {{.text = "ab"}, {"what?", "this"}, {"", "z"}}}) ==
        "ab<|endoftext|>1 what?this<|endoftext|>5 z<|endoftext|>1 ");
  check_throws(
      [&] {
        cut({"file", false, {{std::string(40, 'p'), std::string(9, 'c'), 7}}});
      },
      "file:7: the prompt and completion have 49");
  check_throws([&] { cut({.plain = true, .items = {{.text = "a"}}}); }, "nothing to predict");
  check_throws([&] { model.tokenize({}, 49); }, "context of 48");
}

}  // namespace
}  // namespace wick::test
