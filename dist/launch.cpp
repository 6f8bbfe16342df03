// Forks the ranks with torchrun's variables, and watches them.
#include "dist/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <thread>

#include "dist/link.h"
#include "runtime/cpu_count.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

#include "wick/dist/process_group.h"

namespace wick::dist {
namespace {

constexpr double kSecondsToTerm = 1;
constexpr double kSecondsToKill = 4;

using Variables = std::map<std::string, std::string>;

Variables shared_variables(const LaunchOptions& options) {
  Variables all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (const size_t equals = text.find('='); equals != std::string::npos)
      all[text.substr(0, equals)] = text.substr(equals + 1);
  }
  const std::string threads = concat(std::max(usable_cpus() / options.processes, 1));
  all.insert({{"WICK_NUM_THREADS", threads}, {"OMP_NUM_THREADS", threads}});  // unless the user has set them
  all.erase("TORCHELASTIC_USE_AGENT_STORE");
  all["WORLD_SIZE"] = concat(options.nodes * options.processes);
  all["LOCAL_WORLD_SIZE"] = concat(options.processes);
  all["GROUP_RANK"] = concat(options.node_rank);
  all["MASTER_ADDR"] = options.master_address;
  all["MASTER_PORT"] = concat(options.master_port ? *options.master_port
                              : options.nodes > 1 ? GroupOptions().master_port
                                                  : own_end(listen_at({options.master_address})).port);
  if (!options.folder.empty()) all["WICK_DIST_FOLDER"] = options.folder;
  if (options.timeout_seconds) all["WICK_DIST_TIMEOUT"] = concat(*options.timeout_seconds);
  return all;
}

std::vector<char*> pointers_to(std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(), [](std::string& word) { return word.data(); });
  return pointers;
}

// Between fork() and exec(), where nothing may allocate.
[[noreturn]] void become_rank(char** command, char** variables, pid_t parent, bool reads_input, int errors) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (!reads_input) dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_DFL);
  if (getppid() == parent) execvpe(command[0], command, variables);
  const int error = errno;
  _exit(write(errors, &error, sizeof error) > 0 ? 127 : 126);
}

pid_t start(std::vector<std::string> command, const Variables& variables, bool reads_input) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : variables) entries.push_back(concat(name, "=", value));
  std::vector<char*> arguments = pointers_to(command);
  std::vector<char*> environment = pointers_to(entries);
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) fail("launch", system_error_text());
  const Descriptor from_child(ends[0]);
  Descriptor to_parent(ends[1]);

  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child == 0) become_rank(arguments.data(), environment.data(), parent, reads_input, ends[1]);
  int error = child < 0 ? errno : 0;
  to_parent = {};
  while (child > 0 && read(from_child.get(), &error, sizeof error) < 0 && errno == EINTR) continue;
  if (error == 0) return child;
  if (child > 0) waitpid(child, nullptr, 0);
  fail(printable(command[0]), "cannot run it: ", system_error_text(error));
}

}  // namespace

LocalRanks::LocalRanks(const std::vector<std::string>& command, const LaunchOptions& options)
    : first_rank_(options.node_rank * options.processes) {
  if (command.empty()) fail("launch", "there is no command");
  Variables variables = shared_variables(options);
  children_.reserve(options.processes);
  try {
    for (int i = 0; i < options.processes; ++i) {
      variables["RANK"] = concat(first_rank_ + i);
      variables["LOCAL_RANK"] = concat(i);
      children_.push_back(start(command, variables, i == 0));
    }
  } catch (...) {
    kill_all();
    throw;
  }
}

LocalRanks::~LocalRanks() { kill_all(); }

void LocalRanks::kill_all() {
  send(SIGKILL);
  for (const pid_t child : children_) waitpid(child, nullptr, 0);
}

void LocalRanks::send(int signal) const {
  for (const pid_t child : children_) kill(-child, signal);
}

std::optional<RankExit> LocalRanks::wait() const {
  std::optional<RankExit> failed;
  Deadline term = Deadline::max();
  Deadline kill = Deadline::max();
  for (bool any_runs = true; any_runs && Clock::now() < kill;) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    any_runs = false;
    const bool had_failed = failed.has_value();
    for (int i = 0; i < std::ssize(children_); ++i) {
      siginfo_t end{};
      if (waitid(P_PID, children_[i], &end, WEXITED | WNOHANG | WNOWAIT) != 0)
        fail("launch", "cannot wait for a rank: ", system_error_text());
      any_runs |= end.si_pid == 0;
      if (end.si_pid == 0 || end.si_status == 0 || had_failed) continue;
      // Of those that end together, one that was killed is the cause of the others' errors.
      const bool exited = end.si_code == CLD_EXITED;
      if (!failed || (!exited && failed->signal == 0))
        failed = {first_rank_ + i, exited ? end.si_status : 0, exited ? 0 : end.si_status};
      term = in_seconds(kSecondsToTerm);
      kill = in_seconds(kSecondsToKill);
    }
    if (Clock::now() < term) continue;
    term = Deadline::max();
    send(SIGTERM);
    send(SIGCONT);
  }
  return failed;
}

}  // namespace wick::dist
