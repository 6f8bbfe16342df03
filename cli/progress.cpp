// Lays out the progress bar and the line for each evaluation.
#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/output.h"
#include "runtime/fail.h"

namespace wick::cli {
namespace {

using namespace std::chrono_literals;

bool can_redraw() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

int64_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

std::string line(const train::Progress& progress) {
  std::string text = concat("epoch ", progress.epoch, "/", progress.total_epochs, "  step ", progress.step, "/",
                            progress.total_steps, "  loss ", fixed(progress.loss, 4));
  if (progress.score) {
    text += concat("  dev ", percent(*progress.score), progress.best_step == progress.step ? " (best)" : "");
  }
  return concat(text, "  ", fixed(progress.examples_per_second, 0), " examples/s  ", duration(progress.seconds_left),
                " left\n");
}

// It stays within one row, as a carriage return cannot go back over a wrapped line.
std::string bar(const train::Progress& progress) {
  const double done = static_cast<double>(progress.step) / static_cast<double>(progress.total_steps);
  const std::string figures =
      concat(static_cast<int>(100 * done), "%  epoch ", progress.epoch, "/", progress.total_epochs, "  loss ",
             fixed(progress.loss, 4), "  ", duration(progress.seconds_left), " left");
  const int64_t room = terminal_width() - 1;
  const int64_t cells = std::min<int64_t>(30, room - static_cast<int64_t>(figures.size()) - 3);
  if (cells < 5) return figures.substr(0, room);
  const auto filled = static_cast<int64_t>(done * static_cast<double>(cells));
  return concat("[", std::string(filled, '#'), std::string(cells - filled, '.'), "] ", figures);
}

}  // namespace

ProgressDisplay::ProgressDisplay() : terminal_(can_redraw()) {}

void ProgressDisplay::show(const train::Progress& progress) {
  const auto now = std::chrono::steady_clock::now();
  if (!progress.score && now < next_update_) return;
  next_update_ = now + (terminal_ ? 100ms : 10'000ms);
  if (progress.score || !terminal_) {
    erase_bar();
    print_status(line(progress));
  }
  if (terminal_) {
    print_status(concat('\r', bar(progress), "\x1b[K"));
    bar_shown_ = true;
  }
}

void ProgressDisplay::note(const std::string& message) {
  erase_bar();
  print_note(message);
}

void ProgressDisplay::erase_bar() {
  if (bar_shown_) print_status("\r\x1b[K");
  bar_shown_ = false;
}

}  // namespace wick::cli
