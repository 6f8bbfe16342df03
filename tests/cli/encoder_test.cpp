// The commands for text encoders.
#include "tests/cli/command.h"
#include "tests/support/encoders.h"

namespace wick::test {
namespace {

TEST_CASE("embed and rerank print what the library gives") {
  const Words embed = {"embed", encoder_folder("embedder")};
  const Outcome all = run(embed + encoder_texts(true) + Words{"--json"});
  check_outcome(all, 0, "cut to the length");
  check_close(matrix_of(Json::parse(all.output)["embeddings"]), matrix_of(encoder_results()["embedder"]["embeddings"]),
              0, 2e-5);
  const Outcome lines =
      run(embed + Words{"-", "--dimensions", "3", "--prompt-name", "query"}, {.input = "soup\n\nada\r\n"});
  CHECK(std::ranges::count(lines.output, '\n') == 2);
  CHECK(std::ranges::count(lines.output, ' ') == 4);
  check_outcome(run(embed), 2, "TEXT");

  const Words documents = {"bad", "the soup", "ada"};
  const int64_t best = tiny_encoder("reranker").rerank("soup?", documents)[0].index;
  const Outcome ranked = run(Words{"rerank", encoder_folder("reranker"), "soup?"} + documents + Words{"--top", "1"});
  CHECK(ranked.output.substr(ranked.output.find('\t')) == '\t' + std::to_string(best) + '\t' + documents[best] + '\n');
}

TEST_CASE("train text makes a classifier for eval, predict and inspect") {
  const TempDir folder;
  const std::string data = folder.write("data.csv", opinions_csv());
  const std::string out = folder.path("model");
  const Words train = {"train", "text", "--model", encoder_folder("embedder"), "--data", data, "--out", out};
  check_outcome(run(train + Words{"--max-steps", "40", "--batch-size", "12", "--eval-every", "10", "--lr", "0.01"}), 0,
                "24 texts of 2 classes");
  CHECK(run({"eval", out, "--data", data, "--json"}).number("accuracy") == 1);
  CHECK(run({"predict", out, "very good", "--top", "1"}).output.ends_with("  yes\n"));
  CHECK(contains(run({"inspect", out, "--json"}).output, R"("kind":"text_encoder")"));
  check_outcome(run(train + Words{"--max-steps", "1"}), 1, "already holds a run");
  check_outcome(run({"predict", out, "good", "--beam", "2"}), 2, "--beam has no meaning");
  check_outcome(run({"predict", encoder_folder("embedder"), "good"}), 2, "wick embed");
  CHECK(contains(run({"predict", encoder_folder("tagger"), encoder_texts()[0], "--json"}).output, "entity_group"));
}

TEST_CASE("a command that is given another kind of model names the right one") {
  const std::string embedder = encoder_folder("embedder");
  const std::string speech = "tests/fixtures/speech";
  for (const Words& command : {Words{"chat", embedder, "--prompt", "a"}, Words{"generate", embedder, "--prompt", "a"},
                               Words{"transcribe", embedder, speech + "/chirps.flac"}})
    check_outcome(run(command), 2, "embedder is a text encoder: run it with `wick embed`");
  check_outcome(run({"embed", speech, "a"}), 2, "is a speech model: run it with `wick transcribe`");
  check_outcome(run({"rerank", embedder, "a", "b"}), 2, "wick embed");
  check_outcome(run({"rerank", encoder_folder("classifier"), "a", "b"}), 2, "wick predict");
  check_outcome(run({"embed", encoder_folder("tagger"), "a"}), 0, "finds entities: run it with `wick predict`");
  check_outcome(run({"embed", encoder_folder("reranker"), "a"}), 0, "wick rerank");
  check_outcome(run({"predict", encoder_folder("reranker"), "a"}), 0, "wick rerank");
  const TempDir folder;
  folder.write("config.json", R"({"model_type": "mpnet"})");
  const Outcome unknown = run({"embed", folder.path(), "a"});
  check_outcome(unknown, 1, "\"mpnet\" is not among");
  CHECK(contains(unknown.errors, "bert, distilbert"));
}

TEST_CASE("embed tells of a file's name, and of blank lines that shift the results") {
  const Words embed = {"embed", encoder_folder("embedder"), "--json"};
  check_outcome(run(embed + Words{"README.md"}), 0, "`- < README.md`");
  const Outcome shifted = run(embed + Words{"-"}, {.input = "soup\n\nada\n"});
  check_outcome(shifted, 0, "from line 2 on");
  CHECK(Json::parse(shifted.output)["texts"].texts() == Words{"soup", "ada"});
  CHECK(run(embed + Words{"-"}, {.input = "soup\nada\n\n"}).errors.empty());
}

TEST_CASE("a run that cannot start leaves no folder that it has made") {
  const TempDir folder;
  const Words train = {
      "train", "text", "--model", folder.path("absent"), "--data", folder.write("a.csv", opinions_csv())};
  check_outcome(run(train + Words{"--out", folder.path("out")}), 1, "absent");
  CHECK_FALSE(std::filesystem::exists(folder.path("out")));
  const TempDir own;
  check_outcome(run(train + Words{"--out", own.path()}), 1, "absent");
  CHECK(std::filesystem::exists(own.path()));
}

}  // namespace
}  // namespace wick::test
