// Checks help, `wick info` and the exit code of bad usage.
#include <doctest/doctest.h>

#include <cstdlib>

#include "tests/cli/command.h"
#include "wick/system.h"

namespace wick::test {
namespace {

TEST_CASE("info, help and the version go to stdout") {
  CHECK(run({"--version"}).output == std::string("wick ") + version() + "\n");
  CHECK(contains(run({"info"}).output, "kernels: " + kernel_variants().front()));
  CHECK(run({"info", "--json", "--threads", "3"}).number("threads") == 3);
  const Outcome help = run({"train", "inflection", "--help"});
  CHECK(help.status == 0);
  CHECK(contains(help.output, "Usage: wick train inflection"));
  CHECK(contains(help.output, "--max-steps"));
}

TEST_CASE("WICK_NUM_THREADS overrides the default thread count, and --threads overrides that") {
  const char* inherited = std::getenv("WICK_NUM_THREADS");
  const std::string before = inherited != nullptr ? inherited : "";
  setenv("WICK_NUM_THREADS", "37", 1);
  CHECK(run({"info", "--json"}).number("threads") == 37);
  CHECK(run({"info", "--json", "--threads", "3"}).number("threads") == 3);
  before.empty() ? unsetenv("WICK_NUM_THREADS") : setenv("WICK_NUM_THREADS", before.c_str(), 1);
}

TEST_CASE("bad usage exits with 2, says what is wrong and writes nothing") {
  const TempDir out;
  const auto refused = [&](const Words& arguments, const std::string& part) {
    const Outcome outcome = run(arguments);
    check_outcome(outcome, 2, part);
    CHECK(outcome.output.empty());
  };
  refused({}, "name a command");
  refused({"fly"}, "fly");
  refused({"train"}, "name the task");
  refused({"train", "inflection", "--out", out.path()}, "--train is required");
  refused({"predict", out.path()}, "INPUT is required");
  for (const Words& flag : std::vector<Words>{{"--epochs", "0"},
                                              {"--epochs", "2.5"},
                                              {"--max-steps", "99999999999999999999"},
                                              {"--batch-size", "-1"},
                                              {"--lr", "nan"},
                                              {"--lr", "0,1"},
                                              {"--seed", "-1"},
                                              {"--dropout", "1"},
                                              {"--precision", "fp8"},
                                              {"--preset", "huge"},
                                              {"--threads", "0"},
                                              {"--device", "tpu"},
                                              {"--kernels", "magic"},
                                              {"--memory-limit", "12 parsecs"},
                                              {"--out", ""},
                                              {"--colour"}}) {
    refused(train_into(out.path("model")) + flag, flag.front());
  }
  CHECK(out.names().empty());
}

TEST_CASE("an input that a repeated flag overrides is named") {
  const TempDir out;
  const Outcome outcome = run({"eval", out.path(), "--data", "first.txt", "--data", "second.txt"});
  check_outcome(outcome, 1, "--data takes one path, so first.txt is not used");
}

}  // namespace
}  // namespace wick::test
