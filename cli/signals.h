// How the command treats signals. The library installs no handlers.
#pragma once

#include <csignal>

namespace wick::cli {

// Makes a closed pipe and a file size limit fail the write, instead of killing the process.
void report_failed_writes();

// From now on Ctrl-C, SIGTERM and SIGHUP only set the flag below. One more, a second or more later, kills as usual.
void catch_stop_signals();
bool stop_requested();

// While it lives, the first Ctrl-C is only recorded. The second kills as usual.
class InterruptCatcher {
 public:
  InterruptCatcher();
  ~InterruptCatcher();
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;

  static bool has_caught();

 private:
  struct sigaction before_ {};
};

}  // namespace wick::cli
