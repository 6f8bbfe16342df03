// `wick launch`: starts the ranks, passes signals on to them, and reports the first that fails.
#include <atomic>
#include <csignal>
#include <cstring>

#include "cli/commands.h"
#include "cli/output.h"
#include "runtime/fail.h"

namespace wick::cli {
namespace {

std::atomic<const dist::LocalRanks*> running = nullptr;

void pass_on(int number) {
  const int error = errno;
  // In sessions of their own the ranks would ignore Ctrl-Z's signal.
  if (const dist::LocalRanks* ranks = running) ranks->send(number == SIGTSTP ? SIGSTOP : number);
  if (number == SIGTSTP) std::raise(SIGSTOP);
  errno = error;
}

}  // namespace

int run_launch(const Arguments& arguments) {
  const dist::LaunchOptions& options = arguments.launch;
  if (arguments.inputs.empty()) throw UsageError("name the command to run after --");
  if (options.node_rank >= options.nodes)
    throw UsageError(concat("--node-rank must be below --nnodes, which is ", options.nodes));
  std::signal(SIGCHLD, SIG_DFL);  // if it were ignored, how the ranks ended would be lost
  const dist::LocalRanks ranks(arguments.inputs, options);
  running = &ranks;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT}) {
    if (std::signal(number, pass_on) == SIG_IGN && number == SIGHUP)
      std::signal(number, SIG_IGN);  // nohup keeps its meaning
  }
  const std::optional<dist::RankExit> failed = ranks.wait();
  running = nullptr;
  if (!failed) return kSuccess;
  print_error(failed->signal == 0 ? concat("rank ", failed->rank, " exited with status ", failed->code)
                                  : concat("rank ", failed->rank, " was ended by signal ", failed->signal, " (",
                                           strsignal(failed->signal), ")"));
  return failed->code == kBadUsage ? kBadUsage : kFailure;
}

}  // namespace wick::cli
