// Cuts the lines of a text file into cells at tabs, commas or semicolons.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "data/text/text_file.h"

namespace wick::data {

struct Row {
  int64_t line = 0;
  std::vector<std::string> cells;  // unquoted and normalized; there is a last one, and it is not empty
};

// Gives the rows of a file one at a time, without the empty ones, and without empty columns on the left. A copy goes on
// from the same place. Quoting follows RFC 4180, except that a cell must end on its own line: otherwise one stray quote
// would swallow the rows after it.
class Table {
 public:
  // The file must outlive it.
  explicit Table(const TextFile& file);

  const std::string& path() const { return file_.path; }
  // The one that Excel's `sep=` line names, or else the one that most lines use.
  char separator() const { return separator_; }
  std::optional<Row> next();

 private:
  const TextFile& file_;
  Lines lines_;
  char separator_ = '\t';
  ptrdiff_t margin_ = 0;
};

// "tabs", "commas" or "semicolons".
std::string separator_name(char separator);

}  // namespace wick::data
