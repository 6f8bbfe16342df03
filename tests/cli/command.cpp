// Starts the command with its streams in files, and collects what it wrote.
#include "tests/cli/command.h"

#include <doctest/doctest.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "runtime/fail.h"

namespace wick::test {

Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

double Outcome::number(const std::string& name) const {
  const std::string key = '"' + name + "\":";
  if (!contains(output, key)) throw Error("there is no " + key + " in " + output + errors);
  return std::stod(output.substr(output.find(key) + key.size()));
}

Command::Command(const Words& arguments, const Surroundings& surroundings) {
  const std::string input = streams_.write("input", surroundings.input);
  const std::string output = streams_.write("output", "");
  const std::string errors = streams_.write("errors", "");
  Words words = Words{WICK_COMMAND} + arguments;
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  child_ = fork();
  if (child_ < 0) throw Error("cannot fork");
  if (child_ > 0) return;
  dup2(open(input.c_str(), O_RDONLY), STDIN_FILENO);
  dup2(surroundings.output >= 0 ? surroundings.output : open(output.c_str(), O_WRONLY), STDOUT_FILENO);
  dup2(surroundings.errors >= 0 ? surroundings.errors : open(errors.c_str(), O_WRONLY), STDERR_FILENO);
  if (surroundings.file_size_limit >= 0) {
    const auto bytes = static_cast<rlim_t>(surroundings.file_size_limit);
    const rlimit limit{bytes, bytes};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  execv(pointers[0], pointers.data());
  _exit(127);
}

Command::~Command() {
  if (child_ == 0) return;
  kill(child_, SIGKILL);
  waitpid(child_, nullptr, 0);
}

bool Command::running() const {
  siginfo_t ended{};
  return waitid(P_PID, child_, &ended, WEXITED | WNOHANG | WNOWAIT) == 0 && ended.si_pid == 0;
}

void Command::await(const std::string& part) const {
  while (true) {
    const bool was_running = running();
    const std::string errors = read_file(streams_.path("errors"));
    if (contains(errors, part)) return;
    if (!was_running) fail("await", "the command ended without saying '", part, "': ", errors);
    usleep(1000);
  }
}

void Command::send(int signal) const { kill(child_, signal); }

Outcome Command::wait() {
  int status = 0;
  waitpid(child_, &status, 0);
  child_ = 0;
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(streams_.path("output")),
          read_file(streams_.path("errors"))};
}

Outcome run(const Words& arguments, const Surroundings& surroundings) {
  return Command(arguments, surroundings).wait();
}

bool contains(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

void check_outcome(const Outcome& outcome, int status, const std::string& part, const char* file, int line) {
  if (outcome.status == status && contains(outcome.errors, part)) return;
  ADD_FAIL_CHECK_AT(
      file, line,
      "expected status " << status << " and '" << part << "', but got " << outcome.status << ": " << outcome.errors);
}

const std::string& words_file() {
  static const TempDir folder;
  static const std::string path = folder.write("words.tsv",
                                               "train\ttrained\tV;PST\ntrain\ttrains\tV;SG\ngo on\twent on\tV;PST\n"
                                               "öl\töle\tN;PL\n[a]\ta\"\\\tN;PL\ngo\tgoes\tV;SG\n");
  return path;
}

Words train_into(const std::string& out) {
  return {"train", "inflection", "--train", words_file(), "--dev", words_file(), "--out", out};
}

}  // namespace wick::test
