// The files beside a language model's weights: all are fetched, heeded, and kept by save().
#include "tests/models/mock_hub.h"
#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/peft.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;
using models::LanguageModel;

const std::map<std::string, std::string> kSettings = {
    {"tokenizer_config.json", R"({"model_max_length": 48, "eos_token": "<|endoftext|>"})"},
    {"special_tokens_map.json", R"({"eos_token": "<|endoftext|>"})"},
    {"added_tokens.json", R"({"<|endoftext|>": 256})"},
    {"chat_template.jinja", "{{ messages[0].content }}"},
    {"generation_config.json", R"({"eos_token_id": [256, 10], "bos_token_id": 9, "temperature": 0.6})"}};

Tensor logits_of(const LanguageModel& model) { return model.logits({{bytes_of("a small test")}}).detach(); }

bool holds(const std::string& path, const std::string& part) { return read_file(path).find(part) != std::string::npos; }

struct ModelHub : MockHub {
  LanguageModel load(const std::string& model, const models::LanguageModelOptions& options = {}) {
    hub::Repository repository = open(model);
    return LanguageModel::load(repository, options);
  }

  void publish_with_settings() const {
    tiny_model("llama").save(published("org/net"));
    for (const auto& [name, text] : kSettings) write_file(published("org/net") + "/" + name, text);
  }

  // Gives the model at this folder or id an adapter, and saves that.
  LanguageModel adapt(const std::string& base, const std::string& folder) {
    LanguageModel model = load(base);
    add_random_adapter(model.adapters(), "a", {.target_modules = {"v_proj"}});
    model.save_adapter("a", folder);
    return model;
  }
};

TEST_CASE_FIXTURE(ModelHub, "language settings: all are downloaded, and save() keeps them") {
  publish_with_settings();
  const std::string config = published("org/net") + "/config.json";
  write_file(config, R"({"my_note": {"runs": [1]}, "pad_token_id": 7,)" + read_file(config).substr(1));
  const LanguageModel model = load("org/net", {kBFloat16});
  CHECK((model.config().eos == std::vector<int64_t>{256, 10} && model.config().bos == 9));
  fs::remove_all(home.path("hub"));

  const TempDir folder;
  model.save(folder.path());
  for (const auto& [name, text] : kSettings) {
    const std::string path = folder.path(name);
    CAPTURE(path);
    CHECK((fs::exists(path) && read_file(path) == text));
  }
  for (const std::string part : {"\"runs\"", "\"pad_token_id\": 7", "\"eos_token_id\": 256", "\"dtype\": \"bfloat16\""})
    CHECK_MESSAGE(holds(folder.path("config.json"), part), part);
  CHECK_FALSE(holds(folder.path("config.json"), "float32"));
}

TEST_CASE_FIXTURE(ModelHub, "language settings: one that cannot be fetched stops the load") {
  publish_with_settings();
  for (const std::string name : {"/generation_config.json", "/tokenizer.json", "/tokenizer_config.json"}) {
    fs::remove_all(home.path("hub"));
    server.answer_with(
        [=, this](const Request& asked) { return asked.has(name) ? Reply{503} : serve_published(asked); });
    check_throws([&] { load("org/net"); }, "HTTP 503");
  }
}

TEST_CASE("language settings: a tokenizer that wick cannot read is kept too") {
  const TempDir source;
  const TempDir copy;
  tiny_model("llama").save(source.path());
  source.write("tokenizer.json", R"({"model": {"type": "Unigram"}})");
  const LanguageModel model = LanguageModel::load(source.path());
  CHECK_FALSE(model.has_tokenizer());
  model.save(copy.path());
  CHECK(holds(copy.path("tokenizer.json"), "Unigram"));
}

TEST_CASE("language settings: what another model left in the folder does not change a saved one") {
  const TempDir folder;
  folder.write("generation_config.json", R"({"eos_token_id": 10})");
  check_throws([&] { tiny_model("gpt2").save(folder.path()); }, "generation_config.json");  // no model owns it
  std::filesystem::remove(folder.path("generation_config.json"));
  tiny_model("gpt2").save(folder.path());
  folder.write("generation_config.json", R"({"eos_token_id": 10})");
  tiny_model("llama").save(folder.path());
  const LanguageModel model = LanguageModel::load(folder.path());
  CHECK(model.config().eos == std::vector<int64_t>{256});

  const TempDir other;
  other.write("tokenizer_config.json", R"({"add_prefix_space": true})");
  check_throws([&] { model.save(other.path()); }, "tokenizer_config.json");
  CHECK(other.names().size() == 1);

  add_random_adapter(model.adapters(), "a", {.target_modules = {"v_proj"}});
  const TempDir adapter;
  model.save_adapter("a", adapter.path());
  model.adapters().merge("a");
  check_throws([&] { model.save(adapter.path()); }, "a second time");
}

TEST_CASE_FIXTURE(ModelHub, "language settings: an adapter names its base's revision, and opens on that one") {
  tiny_model("llama").save(published("org/net", "v1"));
  tiny_model("gpt2").save(published("org/net"));
  const LanguageModel adapted = adapt("org/net@v1", published("org/adapter"));
  const std::string config = published("org/adapter") + "/adapter_config.json";
  CHECK(holds(config, R"("base_model_name_or_path": "org/net",)"));
  CHECK(holds(config, R"("revision": "v1")"));
  for (const std::string& adapter : {published("org/adapter"), std::string("org/adapter")}) {
    const LanguageModel model = load(adapter);
    CHECK((model.has_tokenizer() && equal(logits_of(model), logits_of(adapted))));
    model.save_adapter("default", home.path("again"));
    CHECK(read_file(home.path("again/adapter_config.json")) == read_file(config));
  }
  check_throws([&] { load(published("org/adapter"), {.own_adapter = false}); }, "this is an adapter");
}

TEST_CASE_FIXTURE(ModelHub, "language settings: an adapter beside a model is applied, as Transformers applies it") {
  tiny_model("llama").save(published("org/base"));
  const std::string both = published("org/both");
  const Tensor bare = logits_of(load("org/base"));

  SUBCASE("a folder's own weights are the base") {
    const LanguageModel adapted = adapt("org/base", both);
    fs::copy(published("org/base"), both);
    server.answer_with([](const Request&) { return Reply{404}; });
    CHECK(equal(logits_of(load(both)), logits_of(adapted)));
    CHECK(equal(logits_of(load(both, {.own_adapter = false})), bare));
    CHECK(server.count() == 0);
  }
  SUBCASE("a repository may be its adapter's base") {
    fs::copy(published("org/base"), both);
    const LanguageModel adapted = adapt("org/both", both);
    CHECK(equal(logits_of(load("org/both")), logits_of(adapted)));
  }
  SUBCASE("a repository's merged weights do not get the adapter a second time") {
    const LanguageModel adapted = adapt("org/base", home.path("adapter"));
    const Tensor expected = logits_of(adapted);
    adapted.adapters().merge("a");
    adapted.save(both);
    fs::copy(home.path("adapter"), both);
    check_close(logits_of(load("org/both")), expected, 0, 1e-4);
  }
}

}  // namespace
}  // namespace wick::test
