// Conversations, and the KV cache that lasts from one sequence to the next.
#include "wick/models/chat.h"

#include <filesystem>

#include "tests/support/chat_model.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

using models::Chat;
using models::Completion;
using models::LanguageModel;
using models::PromptCache;

// Gives the number of the prompt's tokens that the model read, and checks the result against a run with no cache.
int64_t tokens_read(const LanguageModel& model, const std::string& prompt, PromptCache& cache,
                    const std::string& adapter = "") {
  const models::GenerateOptions options{.max_tokens = 5, .adapter = adapter};
  models::TextGenerator generator(model);
  generator.add(bytes_of(prompt), options, &cache);
  Completion completion;
  while (generator.size() > 0) {
    for (const models::Piece& piece : generator.step()) completion.add(piece);
  }
  CHECK(completion.tokens == models::generate(model, {prompt}, options)[0].tokens);
  CHECK(cache.tokens() == bytes_of(prompt + completion.text.substr(0, 4)));
  const int64_t read = generator.tokens_read() - 4;
  CHECK(read + completion.cached_tokens == std::ssize(prompt));
  return read;
}

TEST_CASE("chat: prompts and greedy replies are those of Transformers") {
  const LanguageModel model = LanguageModel::load("tests/fixtures/chat");
  const Json recorded = Json::read("tests/fixtures/chat/conversation.json");
  Chat chat(model, {{"system", std::string(recorded["system"].text())}});
  REQUIRE(recorded["turns"].items().size() == 3);
  for (const Json& turn : recorded["turns"].items()) {
    const std::string message(turn["message"].text());
    std::vector<data::ChatMessage> asked = chat.messages();
    asked.push_back({"user", message});
    CHECK(model.chat_template().encode(model.tokenizer(), asked) == turn["prompt"].integers(0, 999));
    const Completion reply = chat.reply(message, {.max_tokens = 12});
    CHECK(reply.tokens == turn["tokens"].integers(0, 999));
    CHECK(reply.text == turn["text"].text());
    CHECK((reply.cached_tokens > 0) == (asked.size() > 2));
  }
}

TEST_CASE("prompt cache: only what follows the longest common prefix is read") {
  const LanguageModel model = chat_model();
  PromptCache cache;
  CHECK(tokens_read(model, "one two three", cache) == 13);
  CHECK(tokens_read(model, "one two three", cache) == 1);
  PromptCache copy = cache;
  CHECK(tokens_read(model, "one twelve", cache) == 4);
  CHECK(tokens_read(model, "one", cache) == 1);
  CHECK(tokens_read(model, "other", cache) == 4);
  CHECK(tokens_read(model, "x", cache) == 1);
  CHECK(tokens_read(model, std::string(copy.tokens().begin(), copy.tokens().end()) + "!?", copy) == 2);

  // One that is cancelled in the middle of its prompt leaves what it has read.
  const std::string prompt(600, 'y');
  {
    models::TextGenerator generator(model);
    generator.add(bytes_of(prompt), {}, &cache);
    CHECK(generator.step().empty());
  }
  CHECK(tokens_read(model, prompt, cache) == 600 - 512);
}

TEST_CASE("prompt cache: nothing is reused with another model, adapter or weights") {
  const LanguageModel model = chat_model();
  const nn::LoraConfig config{.r = 2, .target_modules = {"k_proj", "v_proj"}};
  add_random_adapter(model.adapters(), "a", config, 0.3);
  PromptCache cache;
  const auto is_reused = [&](const std::string& adapter) {
    return tokens_read(model, "some text", cache, adapter) == 1;
  };
  CHECK_FALSE(is_reused(""));
  CHECK_FALSE(is_reused("a"));
  add_random_adapter(model.adapters(), "other", {.target_modules = {"q_proj", "v_proj"}});
  CHECK(is_reused("a"));

  model.adapters().remove("a");
  add_random_adapter(model.adapters(), "a", config, 0.3);
  CHECK_FALSE(is_reused("a"));

  optim::SGD optimizer(model.adapters().parameters("a"), {.lr = 0.1});
  model.loss({{bytes_of("learn this")}}, Reduction::kMean, {"a"}).backward();
  CHECK(is_reused("a"));
  optimizer.step();
  CHECK_FALSE(is_reused("a"));

  model.adapters().merge("a");
  CHECK_FALSE(is_reused("a"));
  CHECK(is_reused("a"));
  model.adapters().unmerge();
  CHECK_FALSE(is_reused("a"));

  model.network().state_dict().at("model.embed_tokens.weight").mul_(2);
  CHECK_FALSE(is_reused("a"));
  CHECK(tokens_read(chat_model(), "some text", cache) == 9);
}

TEST_CASE("prompt cache: a turn that fits its room copies nothing") {
  const LanguageModel model = chat_model();
  const std::string history(900, 'h');
  PromptCache cache;
  tokens_read(model, history, cache);
  const int64_t bytes = cache.bytes();
  CHECK(bytes >= 900 * 256);  // 2 layers of keys and values, each of 16 floats
  const int64_t before = memory_stats().allocated;
  reset_peak_memory_stats();
  models::TextGenerator generator(model);
  generator.add(bytes_of(history + "ab"), {.max_tokens = 1}, &cache);
  generator.step();
  CHECK(cache.bytes() == bytes);
  CHECK(memory_stats().peak_allocated - before < bytes / 4);  // which is one of its four tensors
}

TEST_CASE("chat: each turn reads its own text alone, and a changed history is heeded") {
  const LanguageModel model = chat_model();
  Chat chat(model);
  chat.reply("first", {.max_tokens = 6});
  for (int turn = 0; turn < 9; ++turn) {
    Chat fresh(model, chat.messages());
    const Completion reply = chat.reply("again", {.max_tokens = 6});
    // The reply's last token, two ends of turns, "user:again" and "assistant:".
    CHECK(reply.prompt_tokens - reply.cached_tokens == 23);
    CHECK(reply.tokens == fresh.reply("again", {.max_tokens = 6}).tokens);
  }
  chat.messages()[0].content = "fist";
  Chat fresh(model, chat.messages());
  const Completion reply = chat.reply("last", {.max_tokens = 6});
  CHECK(reply.cached_tokens == 7);
  CHECK(reply.tokens == fresh.reply("last", {.max_tokens = 6}).tokens);
}

TEST_CASE("chat: a turn that fails leaves the conversation as it was") {
  const LanguageModel model = chat_model(80);
  Chat chat(model);
  chat.reply("hello", {.max_tokens = 4});
  Chat unbroken = chat;
  CHECK_THROWS_AS(chat.reply(std::string(60, 'a')), models::ContextFull);
  check_throws([&] { chat.reply(std::string(9999, 'a')); }, "9999 bytes is too long");
  check_throws([&] { chat.reply("rude"); }, "Mind your words");
  check_throws([&] { chat.reply("stop", {}, [](const models::Piece&) { throw Error("enough"); }); }, "enough");
  CHECK(chat.messages().size() == 2);
  const Completion reply = chat.reply("more");
  CHECK(reply.tokens == unbroken.reply("more").tokens);
  CHECK(reply.cached_tokens > 20);
  CHECK(reply.finish == models::Finish::kLength);
  check_throws([&] { chat.reply(""); }, "no room for a reply in the model's context of 80");
}

TEST_CASE("chat: a reply ends at the tokenizer's eos_token, and a model needs a template") {
  const TempDir folder;
  save_reciting_chat_model(folder.path(), "h€");
  const Completion reply = Chat(LanguageModel::load(folder.path())).reply("?");
  CHECK(reply.text == "h€");
  CHECK(reply.tokens.back() == 256);
  CHECK(reply.finish == models::Finish::kStop);

  check_throws([] { Chat(tiny_model("gpt2")); }, "no chat template");
  folder.write("chat_template.jinja", "{% include 'other' %}");
  const LanguageModel model = LanguageModel::load(folder.path());  // which can still continue texts
  check_throws([&] { Chat{model}; }, "include");

  const TempDir plain;
  tiny_model("gpt2").save(plain.path());
  const LanguageModel other = LanguageModel::load(plain.path());
  plain.write("chat_template.jinja", kChatTemplate);
  check_throws([&] { other.save(plain.path()); }, "chat_template.jinja is not this model's");
}

TEST_CASE("chat: a reply drops the space that SentencePiece starts a text with, and a continuation keeps it") {
  const TempDir folder;
  save_reciting_chat_model(folder.path(), "bb");
  folder.write("tokenizer.json", R"({"decoder": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"},
      "model": {"type": "BPE", "merges": [], "vocab": {"a": 97, "▁b": 98, "<|endoftext|>": 256}}})");
  const LanguageModel model = LanguageModel::load(folder.path());
  CHECK(Chat(model).reply("a", {.max_tokens = 2}).text == "b b");
  CHECK(models::generate(model, {"a"}, {.max_tokens = 2})[0].text == " b b");
}

TEST_CASE("language model: it finds the templates that ChatTemplate::load() does, and saves them") {
  const TempDir folder;
  const TempDir copy;
  tiny_model("llama").save(folder.path());
  const auto check = [&](const std::string& plain, const std::string& with_tools) {
    const LanguageModel model = LanguageModel::load(folder.path());
    model.save(copy.path());
    model.save(copy.path());
    const std::vector<data::ChatMessage> messages = {{"user", "a"}};
    for (const data::ChatTemplate& found : {model.chat_template(), data::ChatTemplate::load(folder.path()),
                                            LanguageModel::load(copy.path()).chat_template()}) {
      CHECK(found.render(messages) == plain);
      CHECK(found.render(messages, {.tools = Json::parse("[{}]")}) == with_tools);
    }
  };
  folder.write("chat_template.json", R"({"chat_template": "processor"})");
  check("processor", "processor");
  folder.write("chat_template.jinja", "plain");
  std::filesystem::create_directory(folder.path("additional_chat_templates"));
  folder.write("additional_chat_templates/tool_use.jinja", "tools");
  check("plain", "tools");
}

TEST_CASE("language model: a load during which the folder is replaced gives one model, not parts of two") {
  static const TempDir* folder = nullptr;
  static int builds = 0;
  const TempDir place;
  folder = &place;
  builds = 0;
  tiny_model("llama").save(place.path());
  models::Architecture row = models::kLlama;
  row.make = [](const models::Scope& at, const models::Config& config) {
    if (builds++ == 0) save_chat_model(folder->path(), 99);
    return models::kLlama.make(at, config);
  };
  const LanguageModel model = LanguageModel::load(place.path(), {}, {row});
  CHECK(model.has_chat_template());
  CHECK(model.config().context == 99);
}

}  // namespace
}  // namespace wick::test
