// Checks the ways to look inside from the command line: `wick inspect`, --profile and --detect-anomaly.
#include <doctest/doctest.h>

#include "tests/cli/command.h"
#include "tests/support/check.h"
#include "wick/factories.h"
#include "wick/safetensors.h"

namespace wick::test {
namespace {

constexpr const char* kStored = "tests/compatibility/v0.1/";

TEST_CASE("inspect lists any safetensors file, and its names stay text") {
  const TempDir folder;
  const std::string path = folder.path("any.bin");
  safetensors::save(path, {{"a\x1b[2J", zeros({1000, 2}, kFloat16)}, {"b", zeros({}, kInt64)}}, {{"by", "me\n"}});
  CHECK(run({"inspect", path}).output ==
        "tensor    dtype    shape      values\n"
        "a\\x1b[2J  float16  [1000, 2]   2,000\n"
        "b         int64    []              1\n"
        "2 tensors; 2,001 values; 3.9 KiB\n"
        "metadata \"by\": \"me\\n\"\n");
  const Outcome json = run({"inspect", path, "--json"});
  CHECK(json.number("bytes") == 4008);
  CHECK(contains(json.output, R"({"name":"b","dtype":"int64","shape":[]})"));
  check_outcome(run({"inspect", folder.write("short.safetensors", "abc")}), 1, "short.safetensors: ");
  check_outcome(run({"inspect", folder.path("none.safetensors")}), 1, "No such file");
  check_outcome(run({"inspect", folder.path()}), 1, "there is no model in this folder");
}

TEST_CASE("inspect summarizes each kind of model, and lists an adapter") {
  const auto inspect = [](const char* name, const Words& flags = {}) {
    return run(Words{"inspect", std::string(kStored) + name} + flags).output;
  };
  CHECK(contains(inspect("inflector"), "MultiheadAttention"));
  CHECK(contains(inspect("classifier"), "Conv2d"));
  CHECK(contains(inspect("base"), "Embedding"));
  CHECK(contains(inspect("base", {"--json"}), R"("kind":"language_model")"));
  CHECK(contains(inspect("adapter"), "lora_A.weight"));
}

TEST_CASE("--profile prints a table beside the result, and writes a trace") {
  const TempDir out;
  const Words train = train_into(out.path("model")) + Words{"--max-steps", "1", "--json", "--profile"};
  check_outcome(run(train + Words{out.path("no/trace.json")}), 1, "no/trace.json");
  CHECK(out.names().empty());

  const Outcome outcome = run(train + Words{out.path("trace.json")});
  check_outcome(outcome, 0, "linear backward");
  CHECK(outcome.number("steps") == 1);
  const std::string trace = read_file(out.path("trace.json"));
  for (const std::string span : {"load", "step", "forward", "backward", "optimizer", "evaluate", "save checkpoint"}) {
    CHECK_MESSAGE(contains(trace, R"("cat":"span","name":")" + span + '"'), span);
  }
  CHECK(contains(read_file(out.path("model/report.html")), "class='attention'"));
}

TEST_CASE("--detect-anomaly names the op in which a run diverges") {
  const TempDir out;
  const Words train = train_into(out.path()) + Words{"--max-steps", "3", "--overwrite", "--detect-anomaly"};
  check_outcome(run(train), 0);
  check_outcome(run(train + Words{"--lr", "1e30", "--eval-every", "9"}), 1, ": found NaN in ");
}

}  // namespace
}  // namespace wick::test
