// `wick launch`: starts the ranks, passes signals on to them, and reports those that fail.
#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstring>
#include <map>

#include "cli/commands.h"
#include "cli/output.h"
#include "dist/rendezvous.h"
#include "runtime/fail.h"

namespace wick::cli {
namespace {

std::atomic<const dist::LocalRanks*> running = nullptr;

void pass_on(int number) {
  const int error = errno;
  if (const dist::LocalRanks* ranks = running) {
    const bool stops = number == SIGINT || number == SIGTERM || number == SIGHUP;
    // In sessions of their own the ranks would ignore Ctrl-Z's signal.
    stops ? ranks->ask_to_stop(number) : ranks->send(number == SIGTSTP ? SIGSTOP : number);
  }
  if (number == SIGTSTP) std::raise(SIGSTOP);
  errno = error;
}

// The order in which ranks end does not tell which was the cause, so all are named.
std::string describe(const std::vector<dist::RankExit>& failed) {
  std::map<std::string, std::vector<int>> fates;
  for (const dist::RankExit& exit : failed) {
    fates[exit.was_stopped   ? "had to be stopped"
          : exit.signal == 0 ? concat("exited with status ", exit.code)
                             : concat("ended by signal ", exit.signal, " (", strsignal(exit.signal), ")")]
        .push_back(exit.rank);
  }
  std::string text;
  for (auto& [fate, ranks] : fates) {
    std::sort(ranks.begin(), ranks.end());
    text += concat(text.empty() ? "" : "; ", dist::name_ranks(ranks), " ", fate);
  }
  return text;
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
  const std::vector<dist::RankExit> failed = ranks.wait();
  running = nullptr;
  if (failed.empty()) return kSuccess;
  ranks.were_asked_to_stop() ? print_note("interrupted: " + describe(failed)) : print_error(describe(failed));
  const auto was_misused = [](const dist::RankExit& exit) { return exit.code == kBadUsage; };
  return std::any_of(failed.begin(), failed.end(), was_misused) ? kBadUsage : kFailure;
}

}  // namespace wick::cli
