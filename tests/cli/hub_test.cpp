// What the commands ask of a Hub, which is a mock, and what they must not ask it.
#include "tests/cli/command.h"
#include "tests/models/mock_hub.h"
#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"

namespace wick::test {
namespace {

TEST_CASE_FIXTURE(MockHub, "no command sends a mistyped path to the Hub") {
  const std::string model = home.path("model");
  const std::string text = home.write("text.txt", "one two three\n");
  tiny_model("llama").save(model);
  for (const std::string typo : {"typo", "tests/typo"}) {  // the tests run from the top of the checkout
    for (const Words& command : {Words{"inspect", typo},
                                 {"predict", typo, text},
                                 {"eval", typo, "--data", text},
                                 {"tokenize", typo, text},
                                 {"generate", typo, "--prompt", "a"},
                                 {"generate", model, "--adapter", typo, "--prompt", "a"},
                                 {"serve", "--model", typo},
                                 {"train", "lora", "--model", typo, "--data", text, "--out", home.path("out")}}) {
      const Outcome outcome = run(command);
      check_outcome(outcome, 1, "no such folder");
      CHECK_FALSE(contains(outcome.errors, "HF_TOKEN"));
    }
  }
  CHECK(server.count() == 0);
}

TEST_CASE_FIXTURE(MockHub, "an adapter that is trained on a revision opens on it, and says so on another") {
  tiny_model("llama").save(published("org/net", "v1"));
  tiny_model("llama").save(published("org/net"));
  const std::string text = home.write("text.txt", "one two three four\n");
  const std::string out = home.path("out");
  const auto train = [&](const std::string& base, const std::string& folder) {
    return run({"train", "lora", "--model", base, "--data", text, "--out", folder, "--max-steps", "3"});
  };
  check_outcome(train("org/net@v1", out), 0);
  CHECK(contains(read_file(out + "/adapter_config.json"), R"("revision": "v1")"));

  const Words eval = {"eval", "--data", text, "--json"};
  const double adapted = run(eval + Words{"org/net@v1", "--adapter", out}).number("perplexity");
  CHECK(adapted != run(eval + Words{"org/net@v1"}).number("perplexity"));
  CHECK(run(eval + Words{out}).number("perplexity") == adapted);
  check_outcome(run(eval + Words{"org/net", "--adapter", out}), 0, "trained on org/net@v1");

  // An adapter that is named, or a new one, takes the place of one that lies beside the model.
  const std::string both = published("org/net");
  for (const std::string name : {"/adapter_config.json", "/adapter_model.safetensors"})
    std::filesystem::copy(out + name, both);
  CHECK(run(eval + Words{both}).number("perplexity") == adapted);
  CHECK(run(eval + Words{both, "--adapter", out}).number("perplexity") == adapted);
  check_outcome(train(both, home.path("second")), 0, "own adapter is left out");
}

TEST_CASE_FIXTURE(MockHub, "tokenize fetches the tokenizer's settings, and no weights") {
  tiny_model("llama").save(published("org/net"));
  write_file(published("org/net") + "/tokenizer_config.json", "{}");
  CHECK(run({"tokenize", "org/net"}, {.input = "a"}).output == "97\n");
  CHECK(server.count("GET /org/net/resolve/main/tokenizer_config.json") == 1);
  CHECK(server.count("safetensors") == 0);
}

}  // namespace
}  // namespace wick::test
