// Reads class names from a table in which one column numbers them from 0.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/text/text_file.h"

namespace wick::data {

// The names in the order of their numbers, or nothing if the file is no such table. Titles and a header may stand above
// the rows. More than two columns need the header.
std::optional<std::vector<std::string>> parse_label_table(const TextFile& file);

}  // namespace wick::data
