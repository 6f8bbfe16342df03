// Works out what the INPUT arguments of `wick predict` stand for.
#pragma once

#include <string>
#include <vector>

#include "wick/models/inflector.h"

namespace wick::cli {

// One corpus for each file, and one for each run of words on the command line.
std::vector<data::Corpus> read_inputs(const std::vector<std::string>& inputs, const models::Inflector& model);

}  // namespace wick::cli
