// `wick serve`, as a user starts and stops it.
#include <unistd.h>

#include <csignal>
#include <set>

#include "models/language/gguf_files.h"
#include "tests/cli/command.h"
#include "tests/support/chat_model.h"
#include "tests/support/check.h"
#include "tests/support/http_client.h"
#include "tests/support/tiny_language_model.h"

namespace wick::test {
namespace {

TEST_CASE("serve answers, and on SIGTERM finishes what is running") {
  const TempDir folder;
  tiny_model("llama", {{"max_position_embeddings", 1000}}).save(folder.path("tiny"));
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  Command server({"serve", "--model", folder.path("tiny/"), "other=" + folder.path("tiny"), "--port", "0", "--json"},
                 {.output = ends[1]});
  close(ends[1]);
  std::string line(1000, '\0');
  REQUIRE(read(ends[0], line.data(), line.size()) > 0);
  CHECK(contains(line, R"("models":["tiny","other"])"));

  HttpClient client(static_cast<int>(Outcome{.output = line}.number("port")));
  CHECK(client.get("/v2/models/%1b").status == 404);
  client.send(HttpClient::posting(
      "/v1/completions",
      R"({"model": "other", "prompt": "a", "max_tokens": 900, "ignore_eos": true, "stream": true})"));
  client.read_through("data: ");
  server.send(SIGTERM);
  CHECK(contains(client.read_through("[DONE]"), R"("finish_reason":"length")"));
  const Outcome outcome = server.wait();
  check_outcome(outcome, 0, "404 GET");
  CHECK_FALSE(contains(outcome.errors, "\x1b"));
  close(ends[0]);

  check_outcome(run({"serve"}), 2, "--model");
  check_outcome(run({"serve", "--model", folder.path("tiny"), "--adapters", folder.path("absent")}), 1,
                "no such folder");
}

TEST_CASE("the commands take a GGUF file as they take a folder, and serve reloads its adapters") {
  const TempDir folder;
  const std::string usual = folder.path("model");
  const std::string file = folder.path("my model=1.gguf");
  save_chat_model(usual, 48);
  const models::LanguageModel model = models::LanguageModel::load(usual, {kQ4_0});
  models::write_gguf(model, file);
  const std::string chat = folder.write("chat.json", R"([{"role": "user", "content": "a"}])");
  for (const Words& words : {Words{"generate", "--prompt", "a", "--max-tokens", "8"},
                             Words{"chat", "--prompt", "a", "--max-tokens", "8", "--temperature", "0"},
                             Words{"eval", "--data", folder.write("text.txt", "some words")}}) {
    const Outcome outcome = run(Words{words[0], file} + Words(words.begin() + 1, words.end()));
    check_outcome(outcome, 0);
    CHECK(outcome.output ==
          run(Words{words[0], usual, "--weights", "q4_0"} + Words(words.begin() + 1, words.end())).output);
  }
  CHECK(run({"tokenize", file}, {.input = "ab"}).output == "97 98\n");
  CHECK(run({"tokenize", file, chat, "--chat"}).output == run({"tokenize", usual, chat, "--chat"}).output);
  CHECK(run({"inspect", file, "--json"}).number("values") == run({"inspect", usual, "--json"}).number("values"));
  for (const char* part : {"q4_0 tensors: 15", R"("llama.block_count": 2)", R"({"length":257})"})
    CHECK(contains(run({"inspect", file}).output, part));
  check_outcome(run({"embed", file, "a"}), 2, "is a language model");

  std::filesystem::create_directory(folder.path("adapters"));
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  Command server({"serve", "--model", file, "--adapters", folder.path("adapters"), "--port", "0", "--json"},
                 {.output = ends[1]});
  close(ends[1]);
  std::string line(1000, '\0');
  REQUIRE(read(ends[0], line.data(), line.size()) > 0);
  close(ends[0]);
  CHECK(contains(line, R"("models":["my-model-1"])"));
  HttpClient client(static_cast<int>(Outcome{.output = line}.number("port")));
  model.adapters().add("a", {.target_modules = {"v_proj"}});
  std::set<std::string> replies;
  for (int version = 0; version < 2; ++version) {
    for (const Tensor& matrix : model.adapters().parameters("a")) matrix.detach().normal_();
    model.save_adapter("a", folder.path("adapters/a"));
    const std::string request = R"({"model": "a", "messages": [{"role": "user", "content": "a"}], "max_tokens": 8,
                                    "temperature": 0})";
    const Json reply = Json::parse(client.post("/v1/chat/completions", request).body);
    const Outcome alone = run({"chat", file, "--adapter", folder.path("adapters/a"), "--prompt", "a", "--max-tokens",
                               "8", "--temperature", "0", "--json"});
    CHECK(reply["choices"].items().at(0)["message"]["content"] == Json::parse(alone.output)["text"]);
    replies.emplace(Json::parse(alone.output)["text"].text());
  }
  CHECK(replies.size() == 2);
}

}  // namespace
}  // namespace wick::test
