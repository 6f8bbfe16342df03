// Completes a recipe from its sources, and works out how many steps it takes.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wick/train/task.h"

namespace wick::train {

// How a run divides into steps.
struct Length {
  int64_t epoch_steps = 0;
  int64_t schedule_steps = 0;
  int64_t total_steps = 0;  // at most schedule_steps
};

// Fills each empty field of `given` from `resumed`, the plan and the general defaults, in that order, and checks the
// values. Only one of `epochs` and `max_steps` can stay empty.
Recipe complete(const Recipe& given, const Recipe& resumed, const Plan& plan);

// Of a complete recipe.
Length length_of(const Recipe& recipe, const Plan& plan);

// A note for each field of `given` that has no effect in the complete recipe.
std::vector<std::string> unused_settings(const Recipe& given, const Recipe& recipe, const Length& length);

Settings to_settings(const Recipe& recipe);
Recipe from_settings(const Settings& settings);

// The recipe without the fields that a resumed run may change.
Recipe fixed_part(Recipe recipe);

}  // namespace wick::train
