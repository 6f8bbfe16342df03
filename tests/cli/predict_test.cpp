// Checks `wick predict` and `wick eval` on a model that knows its few words by heart.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <unistd.h>

#include "tests/cli/command.h"
#include "wick/data/morphological_dataset.h"
#include "wick/models/inflector.h"
#include "wick/optim.h"
#include "wick/random.h"

namespace wick::test {
namespace {

// The command's smallest preset would take too long under the sanitizers.
void save_tiny_model(const std::string& data_path, const std::string& folder) {
  manual_seed(1);
  const data::Corpus corpus = data::read_corpus(data_path);
  models::Inflector model(
      data::build_vocabularies(corpus),
      {.embed_dim = 16, .num_heads = 2, .dim_feedforward = 32, .encoder_layers = 1, .decoder_layers = 1, .dropout = 0},
      corpus.format);
  const data::MorphologicalDataset dataset(corpus, model.vocabularies().source, model.vocabularies().target);
  std::vector<data::SequencePair> pairs;
  pairs.reserve(dataset.size());
  for (int64_t i = 0; i < dataset.size(); ++i) pairs.push_back(dataset.get(i));
  optim::Adam optimizer(model.network().parameters(), {.lr = 0.01});
  for (int step = 0; step < 120; ++step) {
    optimizer.zero_grad();
    model.network().loss(data::collate_packed(pairs)).backward();
    optimizer.step();
  }
  model.save(folder);
}

const std::string& model() {
  static const TempDir folder;
  if (folder.names().empty()) save_tiny_model(words_file(), folder.path());
  return folder.path();
}

Outcome predict(const Words& inputs, const Surroundings& surroundings = {}) {
  return run(Words{"predict", model()} + inputs, surroundings);
}

TEST_CASE("predict takes pairs, rows, files and standard input") {
  const TempDir folder;
  const std::string expected = "train\ttrained\tV;PST\ngo on\twent on\tV;PST\n";
  CHECK(predict({"train", "V;PST", "go on", "V;PST"}).output == expected);
  CHECK(predict({"train\tV;PST", "go on\tignored\tV;PST", "--beam", "3"}).output == expected);
  CHECK(predict({"train V;PST", "go on V;PST"}).output == expected);
  CHECK(predict({folder.write("queries", "train\tV;PST\r\ngo on\tV;PST\r\n")}).output == expected);
  CHECK(predict({folder.write("first.tsv", "train\tV;PST\n"), "go on", "V;PST"}).output == expected);
  CHECK(predict({"-"}, {.input = "train\tV;PST\ngo on\tV;PST\n"}).output == expected);
  CHECK(predict({words_file()}).output == read_file(words_file()));

  check_outcome(predict({"train"}), 2, "lacks its tags");
  check_outcome(predict({"absent.tsv"}), 1, "absent.tsv");
  check_outcome(predict({"a\tb\tc\td"}), 2, "more columns");
  check_outcome(predict({"go", "V;SG", "--top", "2"}), 2, "--top has no meaning");
}

TEST_CASE("a user's text stays text") {
  CHECK(predict({"[a]", "N;PL"}).output == "[a]\ta\"\\\tN;PL\n");
  const Outcome json = predict({"[a]", "N;PL", "öl", "N;PL", "--json"});
  CHECK(json.output.starts_with(R"({"predictions":[{"finished":true,"form":"a\"\\","lemma":"[a]",)"));
  CHECK(contains(json.output, R"("form":"öle")"));
  CHECK(predict({"--", "-go", "V;SG"}).output.starts_with("-go\t"));
  for (const Words& inputs : {Words{"go\x1b[2J", "V;SG"}, Words{"go\xff", "V;SG"}, Words{"--\x1b[2J"}}) {
    const Outcome outcome = predict(inputs);
    CHECK(outcome.status != 0);
    CHECK((outcome.output + outcome.errors).find_first_of("\x1b\xff") == std::string::npos);
  }
}

TEST_CASE("unseen characters and tags are reported") {
  const Outcome outcome = predict({"zo", "V;FUT", "--json"});
  check_outcome(outcome, 0, "characters that the model has never seen were read as unknown: \"z\"");
  check_outcome(outcome, 0, "tags that the model has never seen were read as unknown: \"FUT\"");
  CHECK(contains(outcome.output, R"("unknown_characters":["z"],"unknown_tags":["FUT"])"));
}

TEST_CASE("eval gives the share of exact matches") {
  const TempDir folder;
  const std::string half = folder.write("half.tsv", "go\tgoes\tV;SG\ngo\tgoez\tV;SG\n");
  const Outcome outcome = run({"eval", model(), "--data", half});
  check_outcome(outcome, 0, "\"z\" is not in the vocabulary");
  CHECK(outcome.output == "accuracy: 50.0% (1 of 2)\n");
  CHECK(run({"eval", model(), "--data", words_file(), "--json", "--kernels", "reference"}).output ==
        "{\"accuracy\":1.0,\"correct\":6,\"examples\":6}\n");
  check_outcome(run({"eval", folder.path(), "--data", half}), 1, "there is no model in this folder");
}

TEST_CASE("a model of token files is asked in tokens") {
  const TempDir folder;
  const std::string source = folder.write("words.src", "g o <V;SG>\n<V;PST> g o\n");
  folder.write("words.tgt", "g o es\nw e n t\n");
  save_tiny_model(source, folder.path());
  const std::string expected = "g o\tg o es\t<V;SG>\ng o\tw e n t\t<V;PST>\n";
  CHECK(run({"predict", folder.path(), source}).output == expected);
  CHECK(run({"predict", folder.path(), "g o", "V;SG", "<V;PST> g o"}).output == expected);
  CHECK(run({"predict", folder.path(), "-"}, {.input = read_file(source)}).output == expected);
  check_outcome(run({"eval", folder.path(), "--data", words_file()}), 1, "cannot read columns");
}

TEST_CASE("a closed pipe ends quietly, and a full stdout is a failure") {
  model();
  int ends[2];
  REQUIRE(pipe(ends) == 0);
  close(ends[0]);
  const Outcome closed = predict({"go", "V;SG"}, {.output = ends[1]});
  close(ends[1]);
  CHECK(closed.status == 0);
  CHECK(closed.errors.empty());

  const int full = open("/dev/full", O_WRONLY);
  REQUIRE(full >= 0);
  check_outcome(predict({"go", "V;SG"}, {.output = full}), 1, "standard output: cannot write");
  check_outcome(run({"--help"}, {.output = full}), 1, "standard output: cannot write");
  close(full);
}

}  // namespace
}  // namespace wick::test
