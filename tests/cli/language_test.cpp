// The commands for language models, as a user runs them.
#include "tests/cli/command.h"
#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/generation.h"

namespace wick::test {
namespace {

TEST_CASE("generate and tokenize print what the library computes") {
  const TempDir folder;
  const models::LanguageModel model = tiny_model("gpt2");
  model.save(folder.path());
  const Words command = {"generate", folder.path(), "--prompt", "[a,b]", "--max-tokens", "12"};
  const auto expected = [&](const std::vector<std::string>& prompts, models::GenerateOptions options) {
    options.max_tokens = 12;
    return models::generate(model, prompts, options);
  };
  CHECK(run(command).output == expected({"[a,b]"}, {})[0].text + "\n");
  const auto two = expected({"[a,b]", "piped"}, {.temperature = 1, .top_k = 5, .seed = 3});
  CHECK(run(command + Words{"--prompt-file", "-", "--top-k", "5", "--seed", "3"}, {.input = "piped"}).output ==
        two[0].text + "\n\n---\n\n" + two[1].text + "\n");
  const Outcome json = run(command + Words{"--json", "--weights", "int8", "--ignore-eos"});
  CHECK(json.number("tokens_per_second") > 0);
  CHECK(json.number("prompt_tokens") == 5);

  CHECK(run({"tokenize", folder.path(), "--json"}, {.input = "a\r\n<|endoftext|>"}).output ==
        "{\"tokens\":[97,13,10,256]}\n");
  check_outcome(run({"tokenize", folder.path()}, {.input = "\xff"}), 1, "UTF-8");
  check_outcome(run(command + Words{"--prompt", std::string(49, 'a')}), 1, "context holds 48");
  check_outcome(run(command + Words{"--max-tokens", "99", "--ignore-eos"}), 0, "context of 48 is full");
  CHECK(run(command + Words{"--kv-cache", "f32", "--no-guessing"}).output == run(command).output);
  check_outcome(run(command + Words{"--kv-cache", "q8_0"}), 2, "f16");
  check_outcome(run(command + Words{"--top-p", "1.5"}), 2, "--top-p");
  CHECK(run(command + Words{"--top-p", "0", "--top-k", "-1", "--stop", ""}).output == run(command).output);
  CHECK(contains(run(command + Words{"--max-tokens", "0", "--json"}).output, R"("tokens":[])"));
  check_outcome(run({"generate", folder.path()}), 2, "--prompt");
  check_outcome(run({"predict", folder.path(), "text"}), 2, "wick generate");
}

TEST_CASE("train lora lowers the perplexity that eval reports") {
  const TempDir folder;
  const std::string base = folder.path("base");
  const std::string out = folder.path("adapter");
  tiny_model("llama").save(base);
  std::string text;
  for (int i = 0; i < 20; ++i) text += "one two three four\n";
  const std::string data = folder.write("text.txt", text);
  const Outcome trained =
      run({"train", "lora", "--model", base, "--data", data, "--dev", data, "--out", out, "--window", "16",
           "--max-steps", "20", "--lr", "0.02", "--targets", "q_proj,down_proj", "--json"});
  check_outcome(trained, 0, "before training");
  const Words eval = {"eval", base, "--data", data, "--window", "16", "--json"};
  const Outcome adapted = run(eval + Words{"--adapter", out});
  CHECK(adapted.number("tokens") == 379);
  CHECK(adapted.number("perplexity") == doctest::Approx(trained.number("best_perplexity")));
  CHECK(adapted.number("perplexity") < run(eval).number("perplexity") / 2);
  check_outcome(run({"generate", out, "--prompt", "a"}), 0);

  const std::string file = folder.path("adapter.gguf");
  check_outcome(run({"export-adapter", out, "--out", file}), 0);
  CHECK(run(eval + Words{"--adapter", file}).number("perplexity") == adapted.number("perplexity"));
  check_outcome(run({"export-adapter", base, "--adapter", file, "--out", file}), 2, "is being read");
  check_outcome(run({"export-adapter", base, "--out", folder.path("new.gguf")}), 2, "is no adapter");
  check_outcome(run({"export-adapter", file, "--out", folder.path("new")}), 1, "--adapter");
}

TEST_CASE("an adapter is replaced only with --overwrite") {
  const TempDir folder;
  const std::string base = folder.path("base");
  const std::string file = folder.path("a.GGUF");
  tiny_model("llama").save(base);
  const Words train = {"train",       "lora", "--model", base, "--data", folder.write("text.txt", "one two\n"),
                       "--max-steps", "2",    "--out"};
  check_outcome(run(train + Words{file}), 2, "--gguf");
  const Words first = train + Words{folder.path("first"), "--gguf", file};
  const Words second = train + Words{folder.path("second"), "--gguf", file, "--seed", "2"};
  check_outcome(run(first), 0);
  const std::string written = read_file(file);
  check_outcome(run(first + Words{"--resume"}), 0);
  check_outcome(run(second), 1, "--overwrite");
  CHECK((read_file(file) == written));
  check_outcome(run(second + Words{"--overwrite"}), 0);
  check_outcome(run(first + Words{"--resume"}), 1, "another adapter");

  const Words convert = {"export-adapter", folder.path("first"), "--out"};
  check_outcome(run(convert + Words{file}), 1, "--overwrite");
  CHECK((read_file(file) != written));
  check_outcome(run(convert + Words{file, "--overwrite"}), 0);
  CHECK((read_file(file) == written));
  check_outcome(run(convert + Words{folder.path("second"), "--overwrite"}), 1, "training run");
  check_outcome(run(convert + Words{folder.path("peft")}), 0);
  check_outcome(run(convert + Words{folder.path("peft")}), 1, "--overwrite");
  check_outcome(run(convert + Words{folder.path("peft"), "--overwrite"}), 0);
}

}  // namespace
}  // namespace wick::test
