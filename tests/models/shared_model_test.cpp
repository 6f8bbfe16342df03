// One model that many share: threads with adapters of their own, and sequences under one memory limit.
#include <future>
#include <set>

#include "tests/support/check.h"
#include "tests/support/spare_memory.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/generation.h"
#include "wick/models/inflector.h"

namespace wick::test {
namespace {

using models::generate;
using models::LanguageModel;
using Ids = std::vector<int64_t>;

constexpr const char* kAdapters[] = {"", "a", "b", "c"};

// How often is_right(thread) fails, when four threads each call it twenty times.
int wrong_in_threads(const std::function<bool(int)>& is_right) {
  std::vector<std::future<int>> threads;
  threads.reserve(4);
  for (int thread = 0; thread < 4; ++thread) {
    threads.push_back(std::async(std::launch::async, [&, thread] {
      int wrong = 0;
      for (int i = 0; i < 20; ++i) wrong += is_right(thread) ? 0 : 1;
      return wrong;
    }));
  }
  int wrong = 0;
  for (auto& thread : threads) wrong += thread.get();
  return wrong;
}

// Calls a function in the midst of each forward pass.
struct Spy : nn::Layer {
  Spy(std::shared_ptr<nn::Module> layer, std::function<void()> function)
      : inner(add("inner", std::static_pointer_cast<nn::Layer>(std::move(layer)))), call(std::move(function)) {}
  Tensor forward(const Tensor& input) override {
    call();
    return inner(input);
  }
  nn::Slot<nn::Layer> inner;
  std::function<void()> call;
};

void spy_on(nn::Module& network, const std::string& path, std::function<void()> function) {
  network.replace_submodule(path, std::make_shared<Spy>(network.get_submodule(path), std::move(function)));
}

TEST_CASE("shared model: four threads generate and score, each with its own adapter") {
  const LanguageModel model = tiny_model("gpt2");
  for (const char* name : {"a", "b", "c"}) {
    nn::LoraConfig config = everywhere(2);
    config.lora_dropout = 0.5;
    add_random_adapter(model.adapters(), name, config, 0.2);
  }
  model.network().train();
  const auto text = [&](int i) {
    return generate(model, {"Once"}, {.max_tokens = 10, .ignore_eos = true, .adapter = kAdapters[i]})[0].tokens;
  };
  const auto score = [&](int i) { return model.evaluate({{bytes_of("Once upon a time"), 1}}, kAdapters[i]).loss; };
  const std::vector<Ids> texts = {text(0), text(1), text(2), text(3)};
  const std::vector<double> losses = {score(0), score(1), score(2), score(3)};
  CHECK(std::set(losses.begin(), losses.end()).size() == 4);
  CHECK(wrong_in_threads([&](int i) { return text(i) == texts[i] && score(i) == losses[i]; }) == 0);
  CHECK(model.network().is_training());
}

TEST_CASE("shared model: what one thread chose does not reach another") {
  nn::Sequential model(nn::Linear(4, 4));
  nn::Adapters adapters(model);
  add_random_adapter(adapters, "a", {.target_modules = {"0"}});
  add_random_adapter(adapters, "b", {.target_modules = {"0"}});
  const Tensor x = ones({1, 4});
  const Tensor with_a = model(x);
  const nn::AdapterRows rows(adapters, {"b"});
  CHECK_FALSE(equal(model(x), with_a));
  CHECK(equal(std::async(std::launch::async, [&] { return model(x); }).get(), with_a));
}

TEST_CASE("shared model: inference leaves the modes of the modules as they are, also meanwhile") {
  int calls = 0;
  const auto watch = [&](nn::Module& network, const std::string& path) {
    spy_on(network, path, [&] {
      ++calls;
      CHECK_FALSE(network.is_training());
      CHECK(std::async(std::launch::async, [&] { return network.is_training(); }).get());
    });
    network.train();
    network.get_submodule(path)->eval();
  };
  const LanguageModel model = tiny_model("gpt2");
  watch(model.network(), "transformer.ln_f");
  generate(model, {"a"}, {.max_tokens = 1});
  model.evaluate({{bytes_of("ab"), 1}});
  CHECK_FALSE(model.network().get_submodule("transformer.ln_f")->is_training());

  models::Inflector inflector({data::Vocabulary({"a"}, {"N"}), data::Vocabulary({"a"})},
                              {.embed_dim = 8, .num_heads = 2, .dim_feedforward = 8});
  watch(inflector.network(), "final_out");
  inflector.predict("a", "N", {.max_length = 1});
  CHECK(calls == 3);
}

TEST_CASE("shared model: a checkpoint runs again with the adapters of its forward pass") {
  nn::Sequential model(nn::Linear(4, 4), nn::Tanh(), nn::Linear(4, 4));
  nn::Adapters adapters(model);
  for (const char* name : {"a", "b"}) {
    add_random_adapter(adapters, name, {.target_modules = {"0", "2"}}, 0.5);
    for (const Tensor& matrix : adapters.parameters(name)) matrix.requires_grad_(false);
  }
  const Tensor x = randn({2, 4}).requires_grad_();
  using Function = std::function<Tensor(const Tensor&)>;
  const Function plain = [&](const Tensor& input) { return model(input); };
  const Function once = [&](const Tensor& input) { return autograd::checkpoint(plain, input); };
  const Function nested = [&](const Tensor& input) {
    return autograd::checkpoint([&](const Tensor& inner) { return sin(once(plain(inner))); }, input);
  };
  const auto gradient = [&](const Function& function, bool by_rows) {
    adapters.activate("a");
    std::optional<nn::AdapterRows> rows;
    if (by_rows) rows.emplace(adapters, std::vector<std::string>{"a", "b"});
    const Tensor y = sum(function(x));
    rows.reset();
    adapters.activate("b");
    return autograd::grad({y}, {x})[0];
  };
  for (const bool by_rows : {false, true}) {
    check_close(gradient(once, by_rows), gradient(plain, by_rows));
    check_close(gradient(nested, by_rows), gradient([&](const Tensor& in) { return sin(plain(plain(in))); }, by_rows));
  }
}

TEST_CASE("shared model: when memory runs short, the later sequences wait, and all get what they would get alone") {
  const LanguageModel model = tiny_model("llama", {{"max_position_embeddings", 1000}});
  const std::vector<std::string> prompts(12, std::string(300, 'x'));
  const models::GenerateOptions options{.max_tokens = 20, .temperature = 1, .top_k = 2, .ignore_eos = true};
  const std::vector<models::Completion> expected = generate(model, prompts, options);
  {
    const SpareMemory limit(1 << 20);
    const std::vector<models::Completion> actual = generate(model, prompts, options);
    for (size_t i = 0; i < prompts.size(); ++i) CHECK(actual[i].tokens == expected[i].tokens);
  }
  const SpareMemory limit(20'000);
  CHECK_THROWS_AS(generate(model, prompts, options), OutOfMemory);
}

TEST_CASE("shared model: a sequence that makes the model throw fails alone") {
  const LanguageModel model = tiny_model("llama");
  const Ids expected = generate(model, {"a"}, {.max_tokens = 4, .ignore_eos = true})[0].tokens;
  struct Picky : nn::Layer {
    explicit Picky(std::shared_ptr<nn::Module> table)
        : inner(add("inner", std::static_pointer_cast<nn::Layer>(std::move(table)))) {}
    Tensor forward(const Tensor& ids) override {
      if (any(ids == 0).item<bool>()) throw Error("no zeros");
      return inner(ids);
    }
    nn::Slot<nn::Layer> inner;
  };
  nn::Module& network = model.network();
  network.replace_submodule("model.embed_tokens", std::make_shared<Picky>(network.get_submodule("model.embed_tokens")));
  models::TextGenerator generator(model);
  generator.add({'a'}, {.max_tokens = 4, .ignore_eos = true});
  Ids tokens;
  while (generator.size() > 0) {
    generator.add({0});
    for (const models::Piece& piece : generator.step()) {
      CHECK((piece.finish == models::Finish::kFailed) == (piece.sequence > 0));
      if (piece.token) tokens.push_back(*piece.token);
    }
  }
  CHECK(tokens == expected);
  check_throws([&] { generate(model, {std::string(1, '\0')}); }, "no zeros");
}

TEST_CASE("generate: top_p 0 is greedy, and an empty stop string, top_k -1 and max_tokens 0 ask for nothing") {
  const LanguageModel model = tiny_model("llama");
  const auto text = [&](const models::GenerateOptions& options) { return generate(model, {"ab"}, options)[0].text; };
  CHECK(text({.max_tokens = 9, .temperature = 5, .top_p = 0}) == text({.max_tokens = 9}));
  CHECK(text({.max_tokens = 9, .stop = {""}}) == text({.max_tokens = 9}));
  CHECK(text({.max_tokens = 9, .temperature = 5, .top_k = -1}) == text({.max_tokens = 9, .temperature = 5}));
  const models::Completion none = generate(model, {"ab", "c"}, {.max_tokens = 0})[0];
  CHECK(none.tokens.empty());
  CHECK(none.prompt_tokens == 2);
  CHECK(none.finish == models::Finish::kLength);
}

}  // namespace
}  // namespace wick::test
