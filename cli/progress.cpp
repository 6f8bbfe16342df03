// Lays out the progress bar and the lines for evaluations and downloads.
#include "cli/progress.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/output.h"
#include "cli/signals.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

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

std::string line(const train::Progress& progress, Score kind) {
  std::string text = concat("epoch ", progress.epoch, "/", progress.total_epochs, "  step ", progress.step, "/",
                            progress.total_steps, "  loss ", fixed(progress.loss, 4));
  if (progress.score) {
    text += concat("  dev ", score_text(kind, *progress.score), progress.best_step == progress.step ? " (best)" : "");
  }
  return concat(text, "  ", rate(progress.examples_per_second), " examples/s  ", duration(progress.seconds_left),
                " left\n");
}

std::string size(int64_t bytes) { return bytes < 100'000 ? concat(bytes, " bytes") : mebibytes(bytes); }

// It stays within one row, as a carriage return cannot go back over a wrapped line.
std::string bar(double done, const std::string& details) {
  const std::string figures = concat(static_cast<int>(100 * done), "%  ", details);
  const int64_t room = terminal_width() - 1;
  const int64_t cells = std::min<int64_t>(30, room - static_cast<int64_t>(figures.size()) - 3);
  if (cells < 5) return figures.substr(0, room);
  const auto filled = static_cast<int64_t>(done * static_cast<double>(cells));
  return concat("[", std::string(filled, '#'), std::string(cells - filled, '.'), "] ", figures);
}

}  // namespace

const char* name_of(Score kind) {
  return kind == Score::kAccuracy ? "accuracy" : kind == Score::kPerplexity ? "perplexity" : "mse";
}

std::string score_text(Score kind, double score) {
  return kind == Score::kAccuracy ? percent(score) : fixed(score, kind == Score::kPerplexity ? 2 : 6);
}

ProgressDisplay::ProgressDisplay() : terminal_(can_redraw()) {}

void ProgressDisplay::show(const train::Progress& progress, Score kind) {
  update(progress.score.has_value(), line(progress, kind),
         static_cast<double>(progress.step) / static_cast<double>(progress.total_steps),
         concat("epoch ", progress.epoch, "/", progress.total_epochs, "  loss ", fixed(progress.loss, 4), "  ",
                duration(progress.seconds_left), " left"));
}

void ProgressDisplay::show(const char* task, double done, std::chrono::steady_clock::time_point start) {
  const double seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const std::string left = done > 0 ? concat("  ", duration(seconds * (1 - done) / done), " left") : "";
  update(false, concat(task, "  ", static_cast<int>(100 * done), "%", left, "\n"), done, task + left);
}

void ProgressDisplay::show(const hub::Progress& progress) {
  const std::string file = printable(progress.file);
  if (progress.done) {
    erase_bar();
    print_status(concat("downloaded ", file, "  ", size(progress.bytes), "\n"));
    next_update_ = {};
    return;
  }
  const std::string details =
      concat("downloading ", file, "  ", size(progress.bytes), progress.total > 0 ? " of " + size(progress.total) : "");
  const double done =
      progress.total > 0 ? static_cast<double>(progress.bytes) / static_cast<double>(progress.total) : 0;
  update(false, details + "\n", std::min(done, 1.0), details);
}

hub::Options ProgressDisplay::hub_options() {
  return {.on_progress =
              [this](const hub::Progress& progress) {
                if (stop_requested()) fail(printable(progress.file), "the download was interrupted");
                show(progress);
              },
          .on_note = [this](const std::string& message) { note(message); }};
}

void ProgressDisplay::update(bool important, const std::string& line, double done, const std::string& figures) {
  const auto now = std::chrono::steady_clock::now();
  if (!important && now < next_update_) return;
  next_update_ = now + (terminal_ ? 100ms : 10'000ms);
  if (important || !terminal_) {
    erase_bar();
    print_status(line);
  }
  if (terminal_) {
    print_status(concat('\r', bar(done, figures), "\x1b[K"));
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
