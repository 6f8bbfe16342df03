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
        "tensors: 2; values: 2,001; size: 3.9 KiB\n"
        "metadata \"by\": \"me\\n\"\n");
  const Outcome json = run({"inspect", path, "--json"});
  CHECK(json.number("bytes") == 4008);
  CHECK(contains(json.output, R"({"dtype":"int64","name":"b","shape":[]})"));
  const auto foreign = [&](const std::string& shape) {
    const std::string header = R"({"x":{"dtype":"F8_E4M3","shape":)" + shape + R"(,"data_offsets":[0,2]}})";
    return run(
        {"inspect", folder.write("fp8", static_cast<char>(header.size()) + std::string(7, '\0') + header + "ab")});
  };
  CHECK(contains(foreign("[2]").output, "F8_E4M3  [2]"));
  check_outcome(foreign("[4611686018427387904]"), 1, "cannot lie at [0, 2]");
  check_outcome(run({"inspect", folder.write("short.safetensors", "abc")}), 1, "short.safetensors: ");
  check_outcome(run({"inspect", folder.path("none.safetensors")}), 1, "No such file");
  check_outcome(run({"inspect", folder.path()}), 1, "there is no model in this folder");
  std::filesystem::copy(path, folder.path("model.safetensors"));
  CHECK(run({"inspect", folder.path()}).output == run({"inspect", path}).output);
  check_outcome(run({"inspct", path}), 2, "there is no command \"inspct\"");
  check_outcome(run({"inspect", path, "one", "two"}), 2, "not expected: one two");
  check_outcome(run({"eval", path, "--data", path, "--profile", "--json"}), 2, "--profile: a value is missing");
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
  const std::string own = out.write("own.txt", "mine");
  check_outcome(run(train + Words{own}), 1, "own.txt: --profile replaces only a trace");
  check_outcome(run(train + Words{own + "/trace.json"}), 1, "own.txt: this is a file");
  CHECK(out.names() == Words{"own.txt"});
  CHECK(read_file(own) == "mine");
  out.write("own.txt", R"({"traceEvents":[{"ph":"M","name":"process_name","args":{"name":"other"}}]})");
  check_outcome(run(train + Words{own}), 1, "own.txt: --profile replaces only a trace");
  check_outcome(run(train + Words{out.path("model/config.json")}), 1, "--profile replaces only a trace");
  check_outcome(run({"eval", out.path("model"), "--data", words_file(), "--profile", out.path("trace.json")}), 0);

  const Outcome outcome = run(train + Words{out.path("trace.json"), "--overwrite"});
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
  CHECK(contains(read_file(out.path(".wick-new-run/report.html")), ": found NaN in "));
}

}  // namespace
}  // namespace wick::test
