// Shows a run's progress on stderr: a bar on a terminal, and plain lines anywhere else.
#pragma once

#include <chrono>
#include <string>

#include "wick/train/fit.h"

namespace wick::cli {

class ProgressDisplay {
 public:
  ProgressDisplay();
  ~ProgressDisplay() { erase_bar(); }
  ProgressDisplay(const ProgressDisplay&) = delete;
  ProgressDisplay& operator=(const ProgressDisplay&) = delete;

  void show(const train::Progress& progress);
  void note(const std::string& message);
  void erase_bar();

 private:
  bool terminal_;
  bool bar_shown_ = false;
  std::chrono::steady_clock::time_point next_update_{};
};

}  // namespace wick::cli
