// What all tasks of `wick train` share.
#pragma once

#include <functional>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/progress.h"

namespace wick::cli {

using Fit = std::function<train::Progress(const train::FitOptions&, ProgressDisplay&)>;

// Calls `fit` with the options that all tasks share, prints how it ended, and gives the exit code.
int run_training(const Arguments& arguments, const Fit& fit, Score kind = Score::kAccuracy);

}  // namespace wick::cli
