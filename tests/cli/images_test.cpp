// Checks `wick train images`, and `wick eval` and `wick predict` on what it writes.
#include <doctest/doctest.h>

#include "tests/cli/command.h"
#include "tests/train/stripes.h"

namespace wick::test {
namespace {

Words train_images(const std::string& data, const std::string& out) {
  return {"train", "images", "--data", data, "--out", out, "--max-steps", "40", "--batch-size", "6"};
}

// A folder of images with a stray file, the model that was trained on it, and what the command said.
struct Trained {
  TempDir data;
  TempDir model;
  Outcome outcome;

  Trained() {
    Stripes().write_folder(data.path(), 10);
    data.write("down/notes.txt", "not an image");
    outcome = run(train_images(data.path(), model.path()) + Words{"--json"});
  }
};

const Trained& trained() {
  static const Trained instance;
  return instance;
}

TEST_CASE("train images says what it ignored and what it held out") {
  const Outcome& outcome = trained().outcome;
  check_outcome(outcome, 0, "notes.txt");
  check_outcome(outcome, 0, "all classes have too few images to hold any out");
  CHECK(outcome.number("steps") == 40);
  CHECK(outcome.number("best_accuracy") == 1);
  CHECK(outcome.number("examples_per_second") > 0);
  CHECK(run({"eval", trained().model.path(), "--data", trained().data.path()}).output ==
        "accuracy: 100.0% (20 of 20)\n");
}

TEST_CASE("predict prints each image's likeliest classes") {
  const std::string across = trained().data.path("across/0.png");
  const std::string down = trained().data.path("down/0.png");
  const Words predict = {"predict", trained().model.path()};
  const std::string text = run(predict + Words{across, down, "--top", "1"}).output;
  CHECK(text.starts_with(across + "\n"));
  CHECK(contains(text, "%  across (class 0)\n" + down + "\n"));
  CHECK(text.ends_with("%  down (class 1)\n"));

  const Outcome json = run(predict + Words{"-", "--json"}, {.input = read_file(down)});
  CHECK(json.output.starts_with(R"({"predictions":[{"file":"-","top":[{"index":1,"label":"down","probability":)"));
  CHECK(json.number("probability") > 0.5);

  const TempDir files;
  CHECK(contains(run(predict + Words{down, "--labels", files.write("two", "a\nb\n")}).output, "b (class 1)"));
  check_outcome(run(predict + Words{down, "--labels", files.write("one", "a\n")}), 1, "there are 2 classes");
  check_outcome(run(predict + Words{down, "--labels", files.write("swapped", "down\nacross\n")}), 1, "another order");
  check_outcome(run(predict + Words{files.write("cut.png", read_file(down).substr(0, 60))}), 1, "cut.png");
  check_outcome(run(predict + Words{down, "--beam", "2"}), 2, "--beam has no meaning");
  files.write("config.json", R"({"architecture": "convnext_tiny"})");
  check_outcome(run({"predict", files.path(), down}), 1, "\"convnext_tiny\" is not among");
}

TEST_CASE("a new head or an adapter is trained for a model, and the result predicts") {
  const TempDir out;
  const Words tune = train_images(trained().data.path(), out.path()) + Words{"--model", trained().model.path()};
  check_outcome(run(tune + Words{"--tune", "head"}), 0, "training a new head for small_cnn");
  check_outcome(run(tune + Words{"--rank", "2", "--targets", "conv", "--overwrite"}), 0, "and LoRA of rank 2");
  CHECK(contains(run({"predict", out.path(), trained().data.path("down/0.png"), "--top", "1"}).output, "down (class"));
  check_outcome(run(tune + Words{"--tune", "some"}), 2, "--tune");
}

TEST_CASE("the test files take no part in training, and are what eval scores") {
  const TempDir data;
  Stripes().write_idx(data, "train", 20);
  Stripes{.seed = 1}.write_idx(data, "t10k", 8, true);
  const TempDir out;
  const Outcome outcome =
      run(train_images(data.path(), out.path("model")) + Words{"--json", "--labels", out.write("names", "z\na\n")});
  check_outcome(outcome, 0, "the 8 test images are left for `wick eval`");
  CHECK(outcome.number("best_accuracy") == 1);
  const Outcome scored = run({"eval", out.path("model"), "--data", data.path(), "--json"});
  check_outcome(scored, 0, "t10k-images");
  CHECK(scored.output == "{\"accuracy\":0.0,\"correct\":0,\"examples\":8}\n");
  CHECK(contains(run({"predict", out.path("model"), trained().data.path("down/0.png")}).output, "a (class 1)"));
  check_outcome(run(train_images(data.path(), out.path("other")) + Words{"--dev", data.path()}), 2, "name the part");
}

TEST_CASE("a dev set comes from val/ or from --dev") {
  const TempDir data;
  Stripes().write_folder(data.path("train"), 3);
  Stripes().write_class(data.path("val/down"), 1, 3);
  const TempDir out;
  const Words one_step = train_images(data.path(), out.path()) + Words{"--max-steps", "1", "--overwrite"};
  check_outcome(run(one_step), 0, "the 3 images of " + data.path("val") + " choose");
  check_outcome(run(one_step + Words{"--dev", trained().data.path()}), 0, "the 20 images of ");
  check_outcome(run(one_step + Words{"--dev", trained().data.path()}), 0, "3 dev images of --data, which go unused");
  check_outcome(run(one_step + Words{"--holdout", "0.5"}), 1, "no use for --holdout");
  for (const Words& flag : std::vector<Words>{{"--holdout", "0"}, {"--augment", "warp"}, {"--image-size", "0"}}) {
    check_outcome(run(one_step + flag), 2, flag.front());
  }
}

}  // namespace
}  // namespace wick::test
