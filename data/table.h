// Cuts the lines of a text file into cells at tabs, commas or semicolons.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "data/text_file.h"

namespace wick::data {

struct Row {
  int64_t line = 0;
  std::vector<std::string> cells;  // unquoted and normalized; there is a last one, and it is not empty
};

struct Table {
  std::string path;
  char separator = '\t';
  std::vector<Row> rows;  // without the empty ones, and without empty columns on the left
};

// The separator is the one that Excel's `sep=` line names, or else the one that most lines use. Quoting follows
// RFC 4180, except that a cell must end on its own line: otherwise one stray quote would swallow the rows after it.
Table parse_table(const TextFile& file);

// "tabs", "commas" or "semicolons".
std::string separator_name(char separator);

}  // namespace wick::data
