// report.html: a run in pictures, on one page that needs no other file.
#pragma once

#include <string>
#include <vector>

#include "train/curves.h"
#include "wick/train/fit.h"

namespace wick::train {

inline constexpr const char* kReportFile = "report.html";

struct Report {
  const Plan& plan;
  const Recipe& recipe;
  const Curves& curves;
  Progress progress;
  std::string failure;  // why the run ended early, if it failed
  std::vector<Sample> samples;
};

// It holds no time and no path, so equal runs give equal pages.
std::string as_html(const Report& report);

// Whether a file can be read and holds such a page. Any other file of that name is the user's.
bool is_report(const std::string& path);

}  // namespace wick::train
