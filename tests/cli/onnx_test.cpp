// `wick run`, and `wick inspect` on an ONNX file.
#include "tests/cli/command.h"
#include "tests/support/check.h"
#include "tests/support/onnx_builder.h"
#include "wick/factories.h"
#include "wick/safetensors.h"

namespace wick::test {
namespace {

std::string graph(const std::string& activation = "Relu") {
  OnnxGraph g;
  g.node_into({"sum"}, "Add", {g.input("x", {-1, 2}), g.weight(tensor({1.0, -5.0}))});
  g.node_into({"y"}, activation, {"sum"});
  g.output("y", {-1, 2});
  g.output("sum");
  return g.model();
}

TEST_CASE("run matches tensors to the graph by name, and replaces nothing else") {
  const TempDir folder;
  const std::string model = folder.write("model.onnx", graph());
  const std::string in = folder.path("in.safetensors");
  const std::string out = folder.path("new/out.safetensors");
  safetensors::save(in, {{"x", ones({1, 2})}, {"target", zeros(1)}});
  for (const Words& start : {Words{"run", model}, Words{"run", folder.path(), "--no-plan"}}) {
    const Outcome outcome = run(start + Words{"--inputs", in, "--out", out, "--json"});
    check_outcome(outcome, 0);
    CHECK(contains(outcome.output, R"({"dtype":"float32","name":"y","shape":[1,2]})"));
    const NamedTensors outputs = safetensors::load(out).tensors;
    check_close(outputs.at("y"), tensor({{2.0, 0.0}}));
    check_close(outputs.at("sum"), tensor({{2.0, -4.0}}));
  }
  check_outcome(run({"run", model, "--inputs", in, "--out", in}), 2, "would replace the inputs");
  check_outcome(run({"run", model, "--inputs", in, "--out", model}), 1, "replaces only a safetensors file");
  check_outcome(run({"run", model, "--out", out}), 1, "the input \"x\" is missing");
  check_outcome(run({"run", model, "--inputs", out, "--out", in}), 1, "the model has no input \"sum\"");
  check_outcome(run({"run", in, "--inputs", in, "--out", out}), 1, "it looks like a safetensors file");
  check_outcome(run({"predict", model, "a.png"}), 1, "`wick run`");

  const std::string odd = folder.write("odd.onnx", graph("Teleport"));
  check_outcome(run({"run", odd, "--inputs", in, "--out", folder.path("none")}), 1, "the operator Teleport");
  CHECK_FALSE(std::filesystem::exists(folder.path("none")));
}

TEST_CASE("inspect gives an ONNX file's inputs, operators, memory and lacks") {
  const TempDir folder;
  const std::string model = folder.write("a.ONNX", graph());
  const std::string text = run({"inspect", model}).output;
  for (const char* part : {"opset 21", "input \"x\": float32 [?, 2]\n", "output \"sum\": float32 of any shape\n",
                           "Relu", "weights: 2 values; size: 8 B\n", " for inputs of [1, 2]\n"}) {
    CHECK(contains(text, part));
  }
  const std::string in = folder.path("in.safetensors");
  safetensors::save(in, {{"x", ones({1 << 17, 2})}});
  const auto memory = static_cast<int64_t>(run({"inspect", model, "--inputs", in, "--json"}).number("memory"));
  const auto run_in = [&](int64_t bytes) {
    return run({"run", model, "--inputs", in, "--out", folder.path("out"), "--memory-limit", std::to_string(bytes)});
  };
  check_outcome(run_in(memory), 0);
  check_outcome(run_in(2 << 20), 1, "memory");

  const Outcome odd = run({"inspect", folder.write("odd.onnx", graph("Teleport"))});
  check_outcome(odd, 0);
  CHECK(contains(odd.output, "unsupported: the operator Teleport\n"));
}

}  // namespace
}  // namespace wick::test
