// Starts the ranks of one host, and ends them all when one fails.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <optional>
#include <string>
#include <vector>

#include "runtime/descriptor.h"

namespace wick::dist {

struct LaunchOptions {
  int processes = 1;  // on each node
  int nodes = 1;
  int node_rank = 0;
  std::string master_address = "127.0.0.1";
  std::optional<int> master_port{};  // by default a free one, or with several nodes 29500
  std::string folder{};
  std::optional<double> timeout_seconds{};
};

struct RankExit {
  int rank;
  int code;  // or 0, if a signal ended it
  int signal;
  bool was_stopped;  // by the launcher, after another had failed
};

// Each rank leads a session, so that it gets a terminal's signals once, and its own children end with it. A rank is
// killed if the thread that started it ends. Only the first reads standard input.
class LocalRanks {
 public:
  LocalRanks(const std::vector<std::string>& command, const LaunchOptions& options);
  // Kills what is left.
  ~LocalRanks();
  LocalRanks(const LocalRanks&) = delete;
  LocalRanks& operator=(const LocalRanks&) = delete;

  // A signal handler may call it.
  void send(int signal) const;
  // The same, for a signal that asks them to stop. From then on they and their children have a minute to save their
  // work.
  void ask_to_stop(int signal) const;
  bool were_asked_to_stop() const { return asked_; }
  // Gives the ranks that failed or had to be stopped. After a failure the others get a moment to end by themselves,
  // then SIGTERM, then SIGKILL.
  std::vector<RankExit> wait() const;

 private:
  void kill_all();

  int first_rank_;
  Descriptor descendants_;  // a pipe whose other end they all inherit, so that it closes with the last
  mutable std::atomic<bool> asked_ = false;
  std::vector<pid_t> children_;  // not reaped before the end, so that their numbers stay theirs
};

}  // namespace wick::dist
