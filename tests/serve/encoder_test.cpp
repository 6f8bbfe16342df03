// Text encoders behind the server: /v1/embeddings, /v1/rerank and KServe's routes.
#include "tests/serve/running.h"
#include "tests/support/encoders.h"
#include "wick/serve/models.h"

namespace wick::test {
namespace {

constexpr const char* kEmbed = "/v1/embeddings";
constexpr const char* kRerank = "/v1/rerank";

Tensor embeddings_of(const Answer& answer) {
  check_answer(answer, 200, R"("object":"list")");
  std::vector<Json> rows;
  for (const Json& item : Json::parse(answer.body)["data"].items()) {
    CHECK(item["index"].integer(0, INT32_MAX) == std::ssize(rows));
    rows.push_back(item["embedding"]);
  }
  return matrix_of(Json::array(rows));
}

std::string bytes_of_base64(std::string_view text) {
  constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  size_t bits = 0;
  for (size_t i = 0; i < text.size() && text[i] != '='; ++i) {
    bits = bits << 6 | kDigits.find(text[i]);
    if (i % 4 != 0) bytes += static_cast<char>(bits >> (6 - 2 * (i % 4)));
  }
  return bytes;
}

TEST_CASE("embeddings: texts and token ids give the model's vectors, as numbers or in base64") {
  const models::TextEncoder model = tiny_encoder("embedder");
  const Running client(serve::deploy(model));
  std::vector<std::string> texts = encoder_texts(true);
  texts.resize(260, "soup");  // more than a batch
  check_close(embeddings_of(client.post(kEmbed, Json::object({{"input", texts}}).compact())), model.embed(texts));

  const Answer one = client.post(kEmbed, R"({"model": "m", "input": "the soup", "dimensions": 4})");
  check_close(embeddings_of(one), model.embed({"the soup"}, {.dimensions = 4}));
  check_answer(one, 200, R"("usage":{"prompt_tokens":4,"total_tokens":4})");
  check_close(embeddings_of(client.post(kEmbed, R"({"input": [2, 5, 6, 3]})")), model.embed({"the soup"}));
  check_close(embeddings_of(client.post(kEmbed, R"({"input": [[2, 6, 3], [2, 5, 6, 3]]})")),
              model.embed({"soup", "the soup"}));

  const Json packed = Json::parse(client.post(kEmbed, R"({"input": "soup", "encoding_format": "base64"})").body);
  const Tensor expected = model.embed({"soup"});
  CHECK(bytes_of_base64(packed["data"].items().at(0)["embedding"].text()) ==
        std::string(static_cast<const char*>(expected.data_ptr()), expected.nbytes()));
  check_answer(client.get("/v1/models"), 200, R"("id":"m","max_model_len":24)");
  check_answer(client.get("/v2/models/m"), 200, R"("name":"embedding")");
}

TEST_CASE("embeddings: a request that is wrong or too large is refused") {
  const Running client(serve::deploy(tiny_encoder("embedder")), {.max_elements = 64});
  const std::string refused[][2] = {{"{}", "is missing"},
                                    {R"({"input": []})", "is empty"},
                                    {R"({"input": [[]]})", "from 1 to 42 tokens"},
                                    {R"({"input": ["a", 5]})", "input"},
                                    {R"({"input": [2, 999]})", "999"},
                                    {R"({"input": ["a", "a", "a", "a", "a"]})", "at most 4 items"},
                                    {R"({"input": "a", "dimensions": 17})", "dimensions"},
                                    {R"({"input": "a", "encoding_format": "hex"})", "float or base64"},
                                    {R"({"input": "a", "truncate": true})", "does not implement"},
                                    {R"({"input": ")" + std::string(1 << 20, 'a') + R"(a"})", "too long"}};
  for (const auto& [body, message] : refused) check_answer(client.post(kEmbed, body), 400, message);
  check_answer(client.post(kEmbed, R"({"model": "other", "input": "a"})"), 404, "does not exist");
  check_answer(client.get(kEmbed), 405, "POST");
  check_answer(client.post(kRerank, R"({"model": "m"})"), 400, "not a model that ranks documents");
  check_answer(client.post(kInfer, R"({"inputs": []})"), 400, "give either");
}

TEST_CASE("rerank: the best documents come first") {
  const models::TextEncoder model = tiny_encoder("reranker");
  const Running client(serve::deploy(model));
  const std::vector<std::string> documents = {"bad", "the soup", "ada"};
  const std::vector<models::Ranked> expected = model.rerank("soup?", documents);
  const Answer answer =
      client.post(kRerank, R"({"query": "soup?", "documents": ["bad", {"text": "the soup"}, "ada"], "top_n": 2})");
  check_answer(answer, 200, R"("total_tokens":19)");
  const std::vector<Json> results = Json::parse(answer.body)["results"].items();
  REQUIRE(results.size() == 2);
  for (size_t i = 0; i < results.size(); ++i) {
    CHECK(results[i]["index"].integer(0, 2) == expected[i].index);
    CHECK(results[i]["relevance_score"].real() == doctest::Approx(expected[i].score));
    CHECK(results[i]["document"]["text"].text() == documents[expected[i].index]);
  }
  check_answer(client.post("/v2/rerank", R"({"query": "a", "documents": ["b"], "return_documents": false})"), 200,
               R"([{"index":0,)");
  check_answer(client.post(kRerank, R"({"query": "a", "documents": []})"), 400, "from 1 to 2048 documents");
  check_answer(client.post(kRerank, R"({"documents": ["b"]})"), 400, "query");
  check_answer(client.post(kEmbed, R"({"input": "a"})"), 404, "no model that embeds texts");
}

TEST_CASE("kserve: text encoders give classes and entities") {
  const auto ask = [](const char* name, const std::string& text) {
    return Running(serve::deploy(tiny_encoder(name)))
        .post(kInfer,
              R"({"inputs": [{"name": "text", "datatype": "BYTES", "shape": [1], "data": [")" + text + "\"]}]}");
  };
  const std::string text = encoder_texts()[0];
  check_answer(ask("classifier", text), 200, '"' + tiny_encoder("classifier").classify({text})[0][0].label + '"');
  check_answer(ask("tagger", text), 200, "entity_group");
  check_answer(ask("classifier", encoder_texts(true).back()), 400, "the model takes 42");
}

TEST_CASE("encoders: a reply tells of texts that were cut, and a refusal names the right route") {
  const std::string text = encoder_texts(true).back();
  const std::vector<std::string> texts = {"soup", text};
  const models::TextEncoder model = tiny_encoder("embedder");
  const Running embedder(serve::deploy(model));
  const Json data = Json::parse(embedder.post(kEmbed, Json::object({{"input", texts}}).compact()).body)["data"];
  CHECK_FALSE(data.items().at(0).has("truncated_tokens"));
  CHECK(data.items().at(1)["truncated_tokens"].integer(1, INT32_MAX) == model.tokenize_to_embed(text).truncated);
  check_answer(embedder.post("/v1/completions", R"({"model": "m", "prompt": "a"})"), 400, "ask it at /v1/embeddings");

  const Running ranker(serve::deploy(tiny_encoder("reranker")));
  check_answer(ranker.post(kRerank, Json::object({{"query", "a"}, {"documents", texts}}).compact()), 200,
               "truncated_tokens");
  check_answer(ranker.post(kEmbed, R"({"model": "m", "input": "a"})"), 400, "ask it at /v1/rerank");
  const Json costly =
      Json::object({{"query", std::string(1 << 16, 'a')}, {"documents", std::vector<std::string>(65, "b")}});
  check_answer(ranker.post(kRerank, costly.compact()), 400, "at most 64 documents");
}

}  // namespace
}  // namespace wick::test
