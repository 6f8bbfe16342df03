// OpenAI's and vLLM's routes: completions, streams, and many adapters on one base.
#include <filesystem>
#include <set>

#include "tests/serve/running.h"
#include "tests/support/spare_memory.h"
#include "tests/support/tiny_language_model.h"
#include "wick/json.h"
#include "wick/models/generation.h"
#include "wick/serve/models.h"

namespace wick::test {
namespace {

std::string ids_in(const models::Completion& completion) {
  return Json::array({completion.tokens.begin(), completion.tokens.end()}).compact();
}

std::string greedy(const std::string& model, int64_t tokens = 12, const std::string& more = "") {
  return concat(R"({"prompt": "Once", "temperature": 0, "ignore_eos": true, "return_token_ids": true, "model": )",
                Json(model).compact(), R"(, "max_tokens": )", tokens, more, "}");
}

// It has room for a sequence that does not end by itself.
models::LanguageModel roomy_model() { return tiny_model("llama", {{"max_position_embeddings", 100'000}}); }

// A folder of adapters named "a0", "a1" and so on, and a model that has them all.
struct Zoo {
  explicit Zoo(int count) {
    for (int i = 0; i < count; ++i) {
      manual_seed(100 + i);
      add_random_adapter(own.adapters(), concat("a", i), everywhere(1 + i % 3), 0.2);
      own.save_adapter(concat("a", i), folder.path(concat("adapters/a", i)));
    }
  }

  std::shared_ptr<serve::Deployable> deployed(int64_t max_adapters = 4, int64_t max_sequences = 32) const {
    return serve::deploy(roomy_model(), {folder.path("adapters"), max_adapters, max_sequences});
  }
  std::string alone(const std::string& adapter, int64_t tokens = 12) const {
    return ids_in(models::generate(own, {"Once"}, {.max_tokens = tokens, .ignore_eos = true, .adapter = adapter})[0]);
  }

  TempDir folder;
  models::LanguageModel own = tiny_model("llama");
};

TEST_CASE("openai: completions are the library's, whole or streamed") {
  const models::LanguageModel model = tiny_model("gpt2");
  const auto expected =
      models::generate(model, {"ab", "ab", "c", "c"}, {.max_tokens = 9, .temperature = 0.5, .top_k = 20, .seed = 4});
  const Running running(serve::deploy(tiny_model("gpt2")), {.max_queue = 4});
  const std::string fields =
      R"({"model": "m", "max_tokens": 9, "temperature": 0.5, "top_k": 20, "seed": 4, "return_token_ids": true, )";
  const Answer whole =
      running.post(kComplete, fields + R"("prompt": ["ab", [99]], "n": 2, "logprobs": null, "presence_penalty": 0})");
  for (size_t i = 0; i < 4; ++i) {
    check_answer(whole, 200, concat(R"("index":)", i, R"(,"logprobs":null,"text":)"));
    check_answer(whole, 200, ids_in(expected[i]));
  }
  check_answer(whole, 200, R"("prompt_tokens":3)");

  HttpClient client(running.port);
  const Answer stream = client.post(
      kComplete,
      fields + R"("prompt": "ab", "echo": true, "stream": true, "stream_options": {"include_usage": true}})");
  CHECK(stream.head.find("text/event-stream") != std::string::npos);
  CHECK(stream.body.ends_with("\"total_tokens\":11}}\n\ndata: [DONE]\n\n"));
  check_answer(stream, 200, R"("text":"ab)");
  std::string ids;
  for (size_t at = 0; (at = stream.body.find("ids\":[", at)) != std::string::npos;) {
    at += 6;
    ids += (ids.empty() ? "" : ",") + stream.body.substr(at, stream.body.find(']', at) - at);
  }
  CHECK("[" + ids + "]" == ids_in(expected[0]));

  const std::string bad[][2] = {{R"("prompt": "a", "max_tokens": 48)", "context holds 48"},
                                {R"("prompt": [257])", "token 257"},
                                {R"("prompt": "a", "logprobs": 0)", "logprobs"},
                                {R"("prompt": "a", "frequency_penalty": 0.5)", "frequency_penalty"},
                                {R"("prompt": "a", "temperature": NaN)", "temperature"},
                                {R"("prompt": "a", "n": 5)", "from 1 to 4 sequences"},
                                {R"("prompt": [])", "sequences, not 0"},
                                {R"("stream": true)", "is missing"},
                                {concat(R"("prompt": ")", std::string(2000, 'a'), '"'), "2000 bytes is too long"}};
  for (const auto& [body, message] : bad) check_answer(client.post(kComplete, "{" + body + "}"), 400, message);
  check_answer(client.post(kComplete, "{" + std::string(2'000'000, '\n')), 413, "line breaks");
  check_answer(client.post(kComplete, concat(R"({"ignore_eos": true, "n": 2, "best_of": 2, "prompt": ")",
                                             std::string(40, 'a'), "\"}")),
               200, R"("completion_tokens":16)");
  check_answer(client.post("/v1/chat/completions", R"({"messages": [{"role": "user", "content": "a"}]})"), 400,
               "no chat template");
  check_answer(
      client.post(
          kInfer,
          R"({"inputs": [{"name": "text_input", "datatype": "BYTES", "shape": [1], "data": ["a"]}], "parameters": {"max_tokens": 3}})"),
      400, "not a parameter");
  check_answer(client.post(kComplete, greedy("other")), 404, R"({"error":{"code":404,"message":"The model)");
}

TEST_CASE("openai: every event is valid JSON, though tokens split a character or are no UTF-8") {
  const Running running(serve::deploy(reciting("€\xFF!")));
  const TempDir folder;
  const auto texts = [&](int64_t tokens) {
    const std::string body =
        running
            .post(kComplete, concat(R"({"prompt": "?", "temperature": 0, "stream": true, "max_tokens": )", tokens, "}"))
            .body;
    std::string all;
    for (size_t at = 0; (at = body.find("data: {", at)) != std::string::npos;) {
      at += 6;
      const std::string event = body.substr(at, body.find('\n', at) - at);
      CHECK(Json::read(folder.write("event", event))["choices"].is(
          JsonKind::kArray));  // its parser refuses what is not UTF-8
      const size_t text = event.find(R"("text":")") + 8;
      all += event.substr(text, event.find('"', text) - text);
    }
    CHECK(body.ends_with("data: [DONE]\n\n"));
    return all;
  };
  CHECK(texts(2) == "\uFFFD");
  CHECK(texts(5) == "€\uFFFD!");
  check_answer(running.post(kComplete, "{\"prompt\": \"\xE2\x82\"}"), 400, "not valid JSON");
  CHECK(texts(3) == "€");
}

TEST_CASE("openai: with 20 adapters, a cache of 4 and 16 clients, each answer is that adapter's own") {
  const Zoo zoo(20);
  std::vector<std::string> expected;
  for (int i = 0; i <= 20; ++i) expected.push_back(zoo.alone(i == 20 ? "" : concat("a", i)));
  CHECK(std::set(expected.begin(), expected.end()).size() == 21);
  const Running running(zoo.deployed());
  std::vector<std::future<int>> clients;
  clients.reserve(16);
  for (uint64_t seed = 0; seed < 16; ++seed) {
    clients.push_back(std::async(std::launch::async, [&, seed] {
      Generator random(seed);
      HttpClient client(running.port);
      int wrong = 0;
      for (const int64_t i : random.permutation(21))
        wrong += client.post(kComplete, greedy(i == 20 ? "m" : concat("a", i))).has(expected[i]) ? 0 : 1;
      return wrong;
    }));
  }
  for (auto& client : clients) CHECK(client.get() == 0);
  CHECK(running.reaches("wick_adapters_held", 4));
  CHECK(running.metric("nv_inference_exec_count") < running.metric("wick_generated_tokens_total") / 2);
}

TEST_CASE("openai: an adapter in use is kept, and a client that leaves frees it") {
  const Zoo zoo(2);
  const Running running(zoo.deployed(1));
  for (const char* more : {"", R"(, "stream": true)"}) {
    auto endless = std::make_unique<HttpClient>(running.port);
    endless->send(HttpClient::posting(kComplete, greedy("a0", 99'000, more)));
    REQUIRE(running.reaches("wick_running_sequences", 1));
    auto waiting = running.post_later(kComplete, greedy("a1"));
    REQUIRE(running.reaches("nv_inference_pending_request_count", 1));
    check_answer(running.post(kComplete, greedy("m")), 200, zoo.alone(""));
    CHECK(running.metric("nv_inference_pending_request_count") == 1);
    endless.reset();
    check_answer(waiting.get(), 200, zoo.alone("a1"));
    CHECK(running.reaches("wick_running_sequences", 0));
  }
  CHECK(running.metric("wick_generated_tokens_total") < 99'000);
}

TEST_CASE("openai: a sequence waits until there is memory for all its keys and values") {
  const Zoo zoo(1);
  const Running running(serve::deploy(roomy_model(), {.max_cache_bytes = 1 << 20}));
  auto endless = std::make_unique<HttpClient>(running.port);
  endless->send(HttpClient::posting(kComplete, greedy("m", 99'000)));
  REQUIRE(running.reaches("wick_running_sequences", 1));
  auto waiting = running.post_later(kComplete, greedy("m"));
  REQUIRE(running.reaches("nv_inference_pending_request_count", 1));
  const int64_t steps = running.metric("nv_inference_exec_count");
  REQUIRE(eventually([&] { return running.metric("nv_inference_exec_count") > steps + 20; }));
  CHECK(running.metric("nv_inference_pending_request_count") == 1);
  endless.reset();
  check_answer(waiting.get(), 200, zoo.alone(""));
}

TEST_CASE("openai: under a memory limit, a request with n 31 waits for a long one, and both are right") {
  const Zoo zoo(1);
  const auto alone = [base = roomy_model()](const std::string& prompt, int64_t tokens) {
    return ids_in(models::generate(base, {prompt}, {.max_tokens = tokens, .ignore_eos = true})[0]);
  };
  const std::string expected = alone("Once", 800);
  const std::string prompt(300, 'x');
  const std::string each = alone(prompt, 30);
  const Running running(zoo.deployed());
  const SpareMemory limit(2 << 20);
  auto first = running.post_later(kComplete, greedy("m", 800));
  REQUIRE(eventually([&] { return running.metric("wick_generated_tokens_total") > 0; }));
  const Answer second = running.post(
      kComplete,
      concat(R"({"n": 31, "max_tokens": 30, "temperature": 0, "ignore_eos": true, "return_token_ids": true,)",
             R"("prompt": ")", prompt, "\"}"));
  check_answer(first.get(), 200, expected);
  check_answer(second, 200, each + "}]");
  check_answer(running.post(kComplete, concat(R"({"prompt": ")", std::string(20'000, 'x'), "\"}")), 503, "memory");
  check_answer(running.post(kComplete, greedy("m")), 200, zoo.alone(""));
}

TEST_CASE("openai: an idle adapter gives up its memory to a sequence that needs it") {
  const Zoo zoo(0);
  zoo.own.adapters().add("large", everywhere(512));
  zoo.own.save_adapter("large", zoo.folder.path("adapters/large"));
  const Running running(zoo.deployed());
  check_answer(running.post(kComplete, greedy("large", 1)), 200, "token_ids");
  const SpareMemory limit(100'000);
  check_answer(running.post(kComplete, concat(R"({"max_tokens": 2, "prompt": ")", std::string(1000, 'x'), "\"}")), 200,
               "choices");
  CHECK(running.metric("wick_adapters_held") == 0);
}

TEST_CASE("openai: adapters are loaded, replaced and unloaded by name") {
  const Zoo zoo(2);
  const Running running(zoo.deployed());
  const auto load = [&](const std::string& path, const char* more = "") {
    return running.post("/v1/load_lora_adapter",
                        concat(R"({"lora_name": "x/y", "lora_path": )", Json(path).compact(), more, "}"));
  };
  const auto unload = [&] { return running.post("/v1/unload_lora_adapter", R"({"lora_name": "x/y"})"); };
  check_answer(load("a0"), 200, "added");
  check_answer(running.post(kComplete, greedy("x/y")), 200, zoo.alone("a0"));
  check_answer(running.get("/v1/models"), 200, R"("id":"x/y")");
  check_answer(running.get("/v1/models/a1"), 200, R"("parent":"m")");
  check_answer(load("a1"), 400, "already been loaded");
  check_answer(load(zoo.folder.path("adapters/a1"), R"(, "load_inplace": true)"), 200, "added");
  check_answer(running.post(kComplete, greedy("m:x/y")), 200, zoo.alone("a1"));
  check_answer(unload(), 200, "removed");
  check_answer(unload(), 404, "not loaded");
  CHECK(running.post(kComplete, greedy("x/y")).status == 404);

  check_answer(running.post(kComplete, greedy("a0")), 200, zoo.alone("a0"));
  zoo.own.save_adapter("a1", zoo.folder.path("adapters/a0"));
  check_answer(running.post(kComplete, greedy("a0")), 200, zoo.alone("a1"));
  zoo.folder.write("adapters/a0/adapter_model.safetensors", "damaged");
  const Answer broken = running.post(kComplete, greedy("a0", 3, R"(, "stream": true)"));
  check_answer(broken, 400, "a0/adapter_model.safetensors");
  CHECK_FALSE(broken.has(zoo.folder.path()));
}

TEST_CASE("openai: no name leads out of the folder of adapters") {
  const Zoo zoo(1);
  zoo.own.save_adapter("a0", zoo.folder.path("adapters-private"));
  std::filesystem::create_directory_symlink(zoo.folder.path("adapters-private"), zoo.folder.path("adapters/link"));
  std::filesystem::create_directory_symlink(zoo.folder.path("adapters"), zoo.folder.path("way-in"));
  const Running running(zoo.deployed());
  for (const std::string& name : {std::string("../adapters-private"), zoo.folder.path("adapters-private"),
                                  std::string("link"), std::string("../adapters/a0"), std::string("a0\0", 3),
                                  std::string("."), std::string("someone/adapter"), zoo.folder.path("way-in/a0")}) {
    CHECK(running.post(kComplete, greedy(name)).status == 404);
    CHECK(
        running.post("/v1/load_lora_adapter", concat(R"({"lora_name": "x", "lora_path": )", Json(name).compact(), "}"))
            .status == 404);
  }
  CHECK_FALSE(running.get("/v1/models").has("link"));
  CHECK(running.metric("wick_adapter_loads_total") == 0);
}

TEST_CASE("openai: stopping lets a stream run to its end") {
  const Zoo zoo(1);
  Running running(zoo.deployed());
  HttpClient client(running.port);
  client.send(HttpClient::posting(kComplete, greedy("a0", 200, R"(, "stream": true)")));
  client.read_through("data: ");
  auto stopped = std::async(std::launch::async, [&] { running.server.stop(); });
  CHECK(client.read_through("[DONE]").ends_with("[DONE]"));
}

}  // namespace
}  // namespace wick::test
