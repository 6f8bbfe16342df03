// Checks `wick train` as a process: its output, and runs that are killed, interrupted or short of disk.
#include <doctest/doctest.h>
#include <fcntl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <random>
#include <thread>

#include "tests/cli/command.h"
#include "tests/support/check.h"

namespace wick::test {
namespace {

using Clock = std::chrono::steady_clock;

Words short_run(const TempDir& out) {
  return train_into(out.path()) + Words{"--epochs", "3", "--batch-size", "2", "--precision", "fp16", "--seed", "7"};
}

Words endless_run(const TempDir& out) {
  return train_into(out.path()) + Words{"--epochs", "100000", "--eval-every", "100000", "--batch-size", "4"};
}

void check_same_files(const TempDir& actual, const TempDir& expected) {
  REQUIRE(actual.names() ==
          Words{"checkpoint.json", "checkpoint.safetensors", "config.json", "model.safetensors", "report.html"});
  for (const std::string& name : actual.names()) {
    const bool same = read_file(actual.path(name)) == read_file(expected.path(name));
    CHECK_MESSAGE(same, name);
  }
}

bool is_saving(const TempDir& out) {
  const Words names = out.names();
  return names.size() > 1 && names.front().starts_with('.');
}

TEST_CASE("train prints one JSON object, plain progress, and leaves a model that scores the same") {
  const TempDir out;
  const Outcome trained = run(train_into(out.path("new/model")) + Words{"--max-steps", "2", "--json"});
  check_outcome(trained, 0, "epoch 2/2  step 2/2  loss ");
  CHECK(trained.output.starts_with('{'));
  CHECK(trained.output.find('\n') == trained.output.size() - 1);
  CHECK(trained.number("steps") == 2);
  CHECK(trained.number("loss") > 1);
  CHECK(trained.number("examples_per_second") > 0);
  CHECK(trained.number("peak_memory_bytes") > 4 * 4 * 900'000);  // weights, gradients and two moments
  CHECK(trained.errors.find_first_of("\r\x1b") == std::string::npos);
  CHECK(run({"eval", out.path("new/model"), "--data", words_file(), "--json"}).number("accuracy") ==
        trained.number("best_accuracy"));
}

TEST_CASE("a terminal gets a bar") {
  const int terminal = posix_openpt(O_RDWR | O_NOCTTY);
  if (terminal < 0 || grantpt(terminal) != 0 || unlockpt(terminal) != 0) return skip("there are no pseudo-terminals");
  const int screen = open(ptsname(terminal), O_RDWR | O_NOCTTY);
  setenv("TERM", "xterm", 1);
  const TempDir out;
  check_outcome(run(train_into(out.path()) + Words{"--max-steps", "2"}, {.errors = screen}), 0);
  std::string shown(4096, '\0');
  CHECK(read(terminal, shown.data(), shown.size()) > 0);
  CHECK(contains(shown, "\r[###############...............] 50%"));
  close(screen);
  close(terminal);
}

TEST_CASE("a run killed at random moments resumes to the same files, on any number of threads") {
  const TempDir straight;
  const Clock::time_point start = Clock::now();
  check_outcome(run(short_run(straight) + Words{"--threads", "1"}), 0);
  const Clock::duration whole = Clock::now() - start;

  const TempDir broken;
  std::mt19937 dice(1);
  for (int attempt = 0; attempt < 8; ++attempt) {
    Command command(short_run(broken) + Words{"--threads", attempt % 2 == 0 ? "2" : "1"} +
                    (attempt == 0 ? Words() : Words{"--resume"}));
    std::this_thread::sleep_for(whole * attempt * (dice() % 100) / 1000);
    command.send(SIGKILL);
    const Outcome outcome = command.wait();
    if (outcome.status != -SIGKILL) check_outcome(outcome, 0);
  }
  check_outcome(run(short_run(broken) + Words{"--resume", "--threads", "3"}), 0);
  check_same_files(broken, straight);
}

TEST_CASE("a run killed in the middle of a save resumes to the same files") {
  const TempDir straight;
  check_outcome(run(short_run(straight)), 0);
  // The first checkpoint, the first model's weights, and the second checkpoint.
  for (const size_t files_before : {1, 2, 4}) {
    const TempDir broken;
    Command command(short_run(broken));
    while (command.running() && !(broken.names().size() > files_before && is_saving(broken))) std::this_thread::yield();
    command.send(SIGKILL);
    command.wait();
    check_outcome(run(short_run(broken) + Words{"--resume"}), 0);
    check_same_files(broken, straight);
  }
}

TEST_CASE("Ctrl-C and SIGTERM save a checkpoint, also when sent twice") {
  for (const int signal : {SIGINT, SIGTERM}) {
    const TempDir out;
    Command command(endless_run(out) + Words{"--json", "--dropout", "0.2"});
    command.await("step 1/");
    command.send(signal);
    usleep(1000);
    command.send(signal);
    const Outcome stopped = command.wait();
    check_outcome(stopped, 1, "add --resume");
    CHECK(contains(stopped.output, "\"finished\":false"));
    check_outcome(run({"predict", out.path(), "go", "V;SG"}), 0);

    const auto step = static_cast<int>(stopped.number("steps"));
    const Words further = {"--max-steps", std::to_string(step + 2)};
    check_outcome(run(train_into(out.path()) + further + Words{"--resume"}), 0,
                  "resuming after step " + std::to_string(step));
    const TempDir straight;
    check_outcome(run(endless_run(straight) + further + Words{"--dropout", "0.2"}), 0);
    check_same_files(out, straight);
  }
}

TEST_CASE("a full disk is a clear error that leaves the last checkpoint whole") {
  const TempDir out;
  const TempDir before;
  for (const TempDir* folder : {&out, &before}) check_outcome(run(short_run(*folder) + Words{"--max-steps", "3"}), 0);
  const Words resume = short_run(out) + Words{"--max-steps", "6", "--resume"};
  // Weights alone fit in this, and a checkpoint that also has moments does not.
  const auto limit = static_cast<int64_t>(read_file(out.path("model.safetensors")).size()) + 1000;
  check_outcome(run(resume, {.file_size_limit = limit}), 1, "checkpoint.safetensors: cannot write");
  CHECK(out.names() == before.names());
  const bool whole = read_file(out.path("checkpoint.safetensors")) == read_file(before.path("checkpoint.safetensors"));
  CHECK(whole);
  check_outcome(run(resume), 0, "resuming after step 3");
}

TEST_CASE("a folder that is taken, in use or unwritable fails before training") {
  const TempDir out;
  {
    const Command first(endless_run(out));
    first.await("step 1/");
    check_outcome(run(endless_run(out) + Words{"--overwrite"}), 1, "another run is training");
  }
  const Words one_step = train_into(out.path()) + Words{"--max-steps", "1"};
  check_outcome(run(one_step), 0);
  check_outcome(run(one_step), 1, "continue it with --resume, or replace it with --overwrite");
  check_outcome(run(one_step + Words{"--resume", "--preset", "base"}), 1, "preset was small and is now base");
  const TempDir data;
  check_outcome(run(one_step + Words{"--resume", "--train", data.write("other.tsv", "go\tgoes\tV;SG\n")}), 1,
                "train_data was 6 examples");
  check_outcome(run(one_step + Words{"--resume", "--train", data.write("moved.tsv", read_file(words_file()) + "\n")}),
                0, "had finished");
  check_outcome(run(one_step + Words{"--overwrite", "--seed", "1"}), 0);

  check_outcome(run(endless_run(out) + Words{"--out", words_file()}), 1, "this is a file");
  check_outcome(run(endless_run(out) + Words{"--out", words_file() + "/below"}), 1, "cannot make the folder");
  const Words names = out.names();
  check_outcome(run(endless_run(out) + Words{"--overwrite"}, {.file_size_limit = 200}), 1,
                "checkpoint.json: cannot write");
  CHECK(out.names() == names);
}

TEST_CASE("divergence, a memory limit and a missing device are failures that say so") {
  const TempDir out;
  const Words few_steps = train_into(out.path()) + Words{"--max-steps", "3"};
  check_outcome(run(few_steps + Words{"--lr", "1e30"}), 1, "training diverged");
  check_outcome(run(few_steps + Words{"--memory-limit", "2M"}), 1, "limit");
  check_outcome(run(few_steps + Words{"--device", "cuda:99"}), 1, "cuda");
  CHECK(run(few_steps + Words{"--memory-limit", "0.1GiB", "--json"}).number("peak_reserved_bytes") <= 0.1 * (1 << 30));
}

}  // namespace
}  // namespace wick::test
