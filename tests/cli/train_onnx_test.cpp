// Checks the flags and the output of `wick train onnx`.
#include "tests/cli/command.h"
#include "tests/support/check.h"
#include "tests/support/onnx_classifier.h"
#include "wick/onnx/model.h"
#include "wick/safetensors.h"

namespace wick::test {
namespace {

TEST_CASE("train onnx leaves model.onnx, and says what it scores") {
  const TempDir folder;
  const NamedTensors data = onnx_examples(40, 3);
  safetensors::save(folder.path("data"), data);
  const Words train = {"train",   "onnx",
                       "--model", folder.write("start.onnx", onnx_classifier()),
                       "--data",  folder.path("data"),
                       "--out",   folder.path("out")};
  check_outcome(run(train), 2, "--loss is required");
  check_outcome(run(train + Words{"--loss", "mse", "--tune", "head", "--rank", "2"}), 2, "only for --tune lora");
  check_outcome(run(train + Words{"--loss", "cross-entropy"}), 1, "has the label 2");

  const Outcome trained = run(train + Words{"--loss", "cross-entropy", "--classes", "3", "--rank", "2", "--targets",
                                            "stem.*", "--max-steps", "5", "--json"});
  check_outcome(trained, 0, "4 tensors learn");
  const Tensor logits = onnx::Model::load(folder.path("out/model.onnx"))(data.at("x"));
  CHECK(trained.number("best_accuracy") == sum(argmax(logits, 1) == data.at("target")).item<double>() / 40);

  safetensors::save(folder.path("data"), {{"x", data.at("x")}, {"target", zeros({40, 2})}});
  const Outcome replaced = run(train + Words{"--loss", "mse", "--max-steps", "5", "--overwrite", "--json"});
  const Tensor values = onnx::Model::load(folder.path("out/model.onnx"))(data.at("x"));
  CHECK(replaced.number("best_mse") == doctest::Approx(mean(values * values).item<double>()));
}

}  // namespace
}  // namespace wick::test
