// `wick serve`, as a user starts and stops it.
#include <unistd.h>

#include <csignal>

#include "tests/cli/command.h"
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

}  // namespace
}  // namespace wick::test
