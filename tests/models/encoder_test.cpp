// Text encoders: against the results of sentence-transformers, Transformers and PEFT, their files, and their limits.
#include <filesystem>
#include <future>

#include "models/any_model.h"
#include "models/build.h"
#include "models/encoder/results.h"
#include "tests/support/adapters.h"
#include "tests/support/encoders.h"
#include "wick/models/peft.h"
#include "wick/system.h"

namespace wick::test {
namespace {

using models::TextEncoder;

void check_recorded(const Tensor& actual, const std::string& model, const char* what, int line = __builtin_LINE()) {
  check_close(actual, matrix_of(encoder_results()[model][what]), 0, 2e-5, __FILE__, line);
}

Tensor probabilities(const TextEncoder& model) {
  const std::vector<std::string> texts = encoder_texts();
  const Tensor all = zeros({std::ssize(texts), std::ssize(model.config().labels)});
  int64_t row = 0;
  for (const std::vector<models::LabelScore>& classes : model.classify(texts)) {
    CHECK(std::ranges::is_sorted(classes, std::greater(), &models::LabelScore::score));
    for (const models::LabelScore& one : classes) all[row][one.index].fill_(one.score);
    ++row;
  }
  return all;
}

// A copy of a model's folder, to edit.
struct Copy : TempDir {
  explicit Copy(const std::string& name) {
    std::filesystem::copy(encoder_folder(name), path(), std::filesystem::copy_options::recursive);
  }
  void set(const std::string& file, const std::string& name, const std::string& value) const {
    const Json old = Json::read(path(file));
    std::vector<std::pair<std::string, Json>> fields;
    for (const Json& field : old.fields()) fields.emplace_back(field.name(), field);
    fields.emplace_back(name, Json::parse(value));
    write(file, Json::object(fields).compact());
  }
};

TEST_CASE("encoders: embeddings are those of sentence-transformers, also after saving") {
  for (const char* name : {"embedder", "dense-embedder", "masked"}) {
    INFO(std::string(name));
    const TextEncoder model = tiny_encoder(name);
    check_recorded(model.embed(encoder_texts(true)), name, "embeddings");
    const TempDir folder;
    model.save(folder.path());
    for (const std::string& file : model.file_names()) CHECK(std::filesystem::exists(folder.path(file)));
    check_recorded(TextEncoder::load(folder.path()).embed(encoder_texts(true)), name, "embeddings");
    tiny_encoder(name, {.weights = kFloat16}).save(folder.path());
  }
  const TextEncoder model = tiny_encoder("embedder");
  check_recorded(model.embed(encoder_texts(), {.prompt_name = "query"}), "embedder", "queries");
  check_throws([&] { model.embed({"a"}, {.prompt_name = "title"}); }, R"(no prompt "title"; it has "query")");
  CHECK(model.embed({}).sizes() == Shape{0, 16});

  const Tensor first = model.embed({"soup"}).narrow(1, 0, 5);
  check_close(model.embed({"soup"}, {.dimensions = 5}), first / norm(first));
  check_throws([&] { model.embed({"soup"}, {.dimensions = 17}); }, "from 1 to the model's 16");
}

TEST_CASE("encoders: scores, classes and entities are those of CrossEncoder and Transformers") {
  const std::vector<double> scores = encoder_results()["reranker"]["scores"].reals();
  const auto ranked = tiny_encoder("reranker").rerank(encoder_results()["query"].text(), encoder_texts(true));
  REQUIRE(ranked.size() == scores.size());
  CHECK(std::ranges::is_sorted(ranked, std::greater(), &models::Ranked::score));
  for (const models::Ranked& one : ranked) {
    CHECK(std::abs(one.score - scores[one.index]) < 1e-5);
    CHECK((one.truncated > 0) == (one.index == 5));
  }
  check_recorded(probabilities(tiny_encoder("classifier")), "classifier", "probabilities");

  const std::vector<std::string> texts = encoder_texts();
  const auto found = tiny_encoder("tagger").find_entities(texts);
  for (size_t i = 0; i < texts.size(); ++i) {
    const std::vector<Json> expected = encoder_results()["tagger"]["entities"].items()[i].items();
    const std::vector<Json> actual = models::entities_json(found[i], texts[i]).items();
    REQUIRE(actual.size() == expected.size());
    for (size_t j = 0; j < actual.size(); ++j) {
      for (const char* field : {"entity_group", "start", "end"})
        CHECK(actual[j][field].compact() == expected[j][field].compact());
      CHECK(std::abs(actual[j]["score"].real() - expected[j]["score"].real()) < 1e-5);
    }
  }
}

TEST_CASE("encoders: a config decides how logits become scores") {
  const Copy reranker("reranker");
  const double usual = TextEncoder::load(reranker.path()).rerank("a", {"b"})[0].score;
  reranker.set("config.json", "sbert_ce_default_activation_function", R"("torch.nn.modules.linear.Identity")");
  CHECK(1 / (1 + std::exp(-TextEncoder::load(reranker.path()).rerank("a", {"b"})[0].score)) == doctest::Approx(usual));

  const Copy classifier("classifier");
  classifier.set("config.json", "problem_type", R"("regression")");
  const Tensor logits = probabilities(TextEncoder::load(classifier.path()));
  check_recorded(softmax(logits, 1), "classifier", "probabilities");
  classifier.set("config.json", "problem_type", R"("multi_label_classification")");
  check_close(probabilities(TextEncoder::load(classifier.path())), sigmoid(logits));
}

TEST_CASE("encoders: adapters are PEFT's, with a head or without") {
  check_recorded(tiny_encoder("body-adapter").embed(encoder_texts()), "body-adapter", "embeddings");
  const TextEncoder model =
      tiny_encoder("masked", {.adapter = encoder_folder("head-adapter"), .labels = {"a", "b", "c"}});
  check_recorded(probabilities(model), "head-adapter", "probabilities");
  CHECK(model.config().labels[2] == "c");

  const TempDir folder;
  model.save_adapter("default", folder.path("adapter"));
  hub::Repository adapter(folder.path("adapter"));
  check_recorded(probabilities(std::get<TextEncoder>(models::load_any(adapter, {}))), "head-adapter", "probabilities");
  check_throws([&] { model.save(folder.path("merged")); }, "merge()");
  model.adapters().merge("default");
  model.save(folder.path("merged"));
  check_recorded(probabilities(TextEncoder::load(folder.path("merged"))), "head-adapter", "probabilities");
  check_throws([&] { models::load_adapter(tiny_encoder("masked").adapters(), "a", adapter); }, "modules_to_save");

  // This base has no pooler, so that is new too.
  const TextEncoder fresh = tiny_encoder("tagger", {.labels = {"a", "b"}, .new_head = true});
  CHECK(fresh.new_parameters().size() == 4);
  add_random_adapter(fresh.adapters(), "a", {.r = 2, .target_modules = {"query"}});
  fresh.save_adapter("a", folder.path("fresh"));
  check_close(probabilities(TextEncoder::load(folder.path("fresh"))), probabilities(fresh));
}

TEST_CASE("encoders: a text's result depends on neither its batch nor other threads") {
  const TextEncoder model = tiny_encoder("embedder");
  std::vector<std::string> texts;
  for (int i = 0; i < 20; ++i) std::ranges::copy(encoder_texts(true), std::back_inserter(texts));
  const Tensor expected = model.embed(encoder_texts(true)).repeat({20, 1});
  auto other = std::async(std::launch::async, [&] { return model.embed(texts); });
  check_close(model.embed(texts), expected);
  check_close(other.get(), expected);

  const Tensor rounded = tiny_encoder("embedder", {.weights = kInt8}).embed(texts);
  CHECK(!equal(rounded, expected));
  check_close(rounded, expected, 0, 0.02);
}

TEST_CASE("encoders: batches shrink to fit the memory limit") {
  const Copy wide("embedder");
  wide.set("config.json", "intermediate_size", "2048");
  wide.set("config.json", "num_hidden_layers", "1");
  manual_seed(1);
  safetensors::save(
      wide.path("model.safetensors"),
      models::build(models::kBert, Json::read(wide.path("config.json")), nullptr, {}).network->state_dict());
  const TextEncoder model = TextEncoder::load(wide.path());
  std::vector<std::string> texts(40, encoder_texts(true).back());
  for (size_t i = 0; i < texts.size(); ++i) texts[i].erase(0, i % 20);

  empty_cache();
  reset_peak_memory_stats();
  const int64_t limit = memory_stats().reserved + (4 << 20);
  const Tensor expected = model.embed(texts);
  REQUIRE(memory_stats().peak_reserved > limit);
  empty_cache();
  set_memory_limit(limit);
  Tensor limited;
  CHECK_NOTHROW(limited = model.embed(texts));
  set_memory_limit(0);
  check_close(limited, expected);
}

TEST_CASE("encoders: a long text is cut only where the model or the caller says so") {
  const std::string text = encoder_texts(true).back();
  CHECK(tiny_encoder("embedder").tokenize_to_embed(text).ids.size() == 24);
  CHECK(tiny_encoder("masked").tokenize_to_embed(text).ids.size() == 32);
  check_throws([&] { tiny_encoder("classifier").classify({text}); }, "tokens, but the model takes 42");
  check_throws([&] { tiny_encoder("tagger").find_entities({text}); }, "tokens, but the model takes 42");
  CHECK(tiny_encoder("classifier", {.max_length = 9}).tokenize(text).ids.size() == 9);
  check_throws([&] { tiny_encoder("classifier", {.max_length = 43}); }, "past the model's context of 42");

  const Copy copy("masked");
  copy.set("tokenizer_config.json", "model_max_length", "1e30");
  check_throws([&] { TextEncoder::load(copy.path()).embed({text}); }, "but the model takes 40");
}

TEST_CASE("encoders: what wick lacks is refused by name") {
  const std::string refused[][4] = {
      {"config.json", "model_type", R"("mpnet")", "\"mpnet\" is not among those that encode text: bert, distilbert"},
      {"config.json", "position_embedding_type", R"("relative_key")", "relative_key"},
      {"config.json", "is_decoder", "true", "is_decoder"},
      {"config.json", "architectures", R"(["BertForQuestionAnswering"])", "but not \"BertForQuestionAnswering\""},
      {"config.json", "num_hidden_layers", "1", "layer.1"},
      {"1_Pooling/config.json", "pooling_mode", R"("median")", "it has cls, max, mean"},
      {"sentence_bert_config.json", "query_length", "8", "query_length"},
      {"config_sentence_transformers.json", "default_prompt_name", R"("title")", "not among the prompts"}};
  for (const auto& [file, name, value, message] : refused) {
    const Copy copy("embedder");
    copy.set(file, name, value);
    check_throws([&] { TextEncoder::load(copy.path()); }, message);
  }
  const Copy copy("embedder");
  const auto load_with_module = [&](const std::string& path, const std::string& type) {
    const std::string start = R"(", "type": "sentence_transformers.models.)";
    copy.write("modules.json", R"([{"path": ")" + start + R"(Transformer"}, {"path": "1_Pooling)" + start +
                                   R"(Pooling"}, {"path": ")" + path + start + type + "\"}]");
    TextEncoder::load(copy.path());
  };
  check_throws([&] { load_with_module("2_Router", "Router"); }, "Router");
  check_throws([&] { load_with_module("../other", "Dense"); }, "must name a folder beside");
  copy.set("config.json", "model_type", R"("mpnet")");
  hub::Repository repository(copy.path());
  for (const char* part : {"\"mpnet\" is not among wick's", "llama", "xlm-roberta"})
    check_throws([&] { models::load_any(repository, {}); }, part);

  const TextEncoder embedder = tiny_encoder("embedder");
  check_throws([&] { embedder.classify({"a"}); }, "has no head");
  check_throws([&] { tiny_encoder("classifier").rerank("a", {"b"}); }, "has 3 labels");
  check_throws([&] { embedder.embed_tokens({{.ids = {2, 999}}}); }, "the token 999");
  check_throws([&] { embedder.embed({"\xFF"}); }, "UTF-8");
  check_throws([&] { tiny_encoder("classifier").save(copy.path()); }, "its modules.json is not this model's");
}

TEST_CASE("encoders: a load during which the folder is replaced gives one model, not parts of two") {
  static const TempDir* folder = nullptr;
  const TempDir place;
  folder = &place;
  tiny_encoder("embedder", {.max_length = 9}).save(place.path());
  models::Architecture row = models::kBert;
  row.make = [](const models::Scope& at, const models::Config& config) {
    if (folder != nullptr) tiny_encoder("embedder", {.max_length = 7}).save(std::exchange(folder, nullptr)->path());
    return models::kBert.make(at, config);
  };
  CHECK(TextEncoder::load(place.path(), {}, {row}).config().max_length == 7);
}

}  // namespace
}  // namespace wick::test
