// Starts the ranks of one host, and ends them all when one fails.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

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
  // Gives the first rank that failed. The others get a moment to end by themselves, then SIGTERM, then SIGKILL.
  std::optional<RankExit> wait() const;

 private:
  void kill_all();

  int first_rank_;
  std::vector<pid_t> children_;  // not reaped before the end, so that their numbers stay theirs
};

}  // namespace wick::dist
