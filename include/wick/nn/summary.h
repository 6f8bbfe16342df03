// A model at a glance.
#pragma once

#include <string>

#include "wick/nn/module.h"

namespace wick::nn {

/// A table of all modules in the tree, with their types, their own parameters and the count at and below each, and
/// then the totals. A tied weight counts once, under its first name.
std::string summary(const Module& model);

}  // namespace wick::nn
