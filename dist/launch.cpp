// Forks the ranks with torchrun's variables, and watches them.
#include "dist/launch.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <numeric>
#include <thread>

#include "dist/link.h"
#include "runtime/cpu_count.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/dist/process_group.h"

namespace wick::dist {
namespace {

constexpr double kSecondsToTerm = 1;
constexpr double kSecondsToSave = 60;
constexpr double kSecondsFromTermToKill = 3;

using Variables = std::map<std::string, std::string>;

Variables shared_variables(const LaunchOptions& options) {
  Variables all;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    if (const size_t equals = text.find('='); equals != std::string::npos)
      all[text.substr(0, equals)] = text.substr(equals + 1);
  }
  all.emplace("OMP_NUM_THREADS", concat(std::max(usable_cpus() / options.processes, 1)));  // unless the user has set it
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
  int ends[2];
  if (pipe(ends) != 0) fail("launch", system_error_text());
  descendants_ = Descriptor(ends[0]);
  fcntl(ends[0], F_SETFD, FD_CLOEXEC);
  const Descriptor inherited(ends[1]);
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

void LocalRanks::ask_to_stop(int signal) const {
  asked_ = true;
  send(signal);
}

std::vector<RankExit> LocalRanks::wait() const {
  std::vector<RankExit> failed;
  std::vector<int> running(children_.size());
  std::iota(running.begin(), running.end(), 0);
  Deadline deadline = Deadline::max();
  bool has_sent_term = false;
  const auto has_ended = [&](int i) {
    siginfo_t end{};
    if (waitid(P_PID, children_[i], &end, WEXITED | WNOHANG | WNOWAIT) != 0)
      fail("launch", "cannot wait for a rank: ", system_error_text());
    const bool exited = end.si_code == CLD_EXITED;
    if (end.si_pid != 0 && end.si_status != 0 && !has_sent_term)
      failed.push_back({first_rank_ + i, exited ? end.si_status : 0, exited ? 0 : end.si_status, false});
    return end.si_pid != 0;
  };
  // A script around the trainer may end at the signal, while the trainer is still saving.
  while (!running.empty() || (asked_ && !await_any({descendants_.get()}, Clock::now()))) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    std::erase_if(running, has_ended);
    if (deadline == Deadline::max() && (!failed.empty() || running.empty()))
      deadline = in_seconds(asked_ ? kSecondsToSave : kSecondsToTerm);
    if (Clock::now() < deadline) continue;
    if (std::exchange(has_sent_term, true)) break;
    for (const int i : running) failed.push_back({first_rank_ + i, 0, SIGTERM, true});
    deadline = in_seconds(kSecondsFromTermToKill);
    send(SIGTERM);
    send(SIGCONT);
  }
  return failed;
}

}  // namespace wick::dist
