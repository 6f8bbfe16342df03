// Turns signals into failed writes and stop requests.
#include "cli/signals.h"

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>

namespace wick::cli {
namespace {

constexpr int64_t kNever = -1;

// `timeout` and process managers deliver one request twice within moments, which must not count as insisting.
constexpr int64_t kRepeatMilliseconds = 1000;

std::atomic<int64_t> first_request = kNever;
std::atomic<bool> was_interrupted = false;

void on_stop_signal(int number) {
  timespec time{};
  clock_gettime(CLOCK_MONOTONIC, &time);
  const int64_t milliseconds = time.tv_sec * 1000 + time.tv_nsec / 1'000'000;
  int64_t first = kNever;
  if (first_request.compare_exchange_strong(first, milliseconds) || milliseconds - first < kRepeatMilliseconds) return;
  std::signal(number, SIG_DFL);
  std::raise(number);
}

}  // namespace

void report_failed_writes() {
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void catch_stop_signals() {
  struct sigaction action {};
  action.sa_handler = on_stop_signal;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  struct sigaction hangup {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);  // nohup keeps its meaning
}

bool stop_requested() { return first_request != kNever; }

InterruptCatcher::InterruptCatcher() {
  struct sigaction action {};
  action.sa_handler = [](int /*number*/) { was_interrupted = true; };
  action.sa_flags = static_cast<int>(SA_RESTART | SA_RESETHAND);
  sigaction(SIGINT, &action, &before_);
}

InterruptCatcher::~InterruptCatcher() {
  sigaction(SIGINT, &before_, nullptr);
  was_interrupted = false;
}

bool InterruptCatcher::has_caught() { return was_interrupted; }

}  // namespace wick::cli
