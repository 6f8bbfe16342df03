// Shows the progress of a run, a task or a download on stderr: a bar on a terminal, and plain lines anywhere else.
#pragma once

#include <chrono>
#include <string>

#include "wick/models/hub.h"
#include "wick/train/fit.h"

namespace wick::cli {

// What a task is scored by.
enum class Score : uint8_t { kAccuracy, kPerplexity, kMse };
const char* name_of(Score kind);
std::string score_text(Score kind, double score);

class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay() { erase_bar(); }
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(const train::Progress& progress, Score kind);
  // A task of which this share is done.
  void show(const char* task, double done, std::chrono::steady_clock::time_point start);
  void note(const std::string& message);
  void erase_bar();

  // Callbacks that show downloads here, and end them when a stop has been requested.
  hub::Options hub_options();

 private:
  void show(const hub::Progress& progress);
  // Prints `line` if it is important or there is no bar, and redraws the bar. Other updates are spaced out.
  void update(bool important, const std::string& line, double done, const std::string& figures);

  bool terminal_;
  bool bar_shown_ = false;
  std::chrono::steady_clock::time_point next_update_{};
};

}  // namespace wick::cli
