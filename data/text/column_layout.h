// Works out where a table's examples start, and which columns hold their lemma, form and tags.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "data/text/table.h"

namespace wick::data {

// Whether the rows are examples to learn from or words to inflect.
enum class Forms { kRequired, kIgnored };

struct ColumnLayout {
  size_t lemma = 0;
  std::optional<size_t> form;  // not set when forms are ignored
  size_t tags = 0;
  size_t width = 0;        // the most cells that a row may have
  int64_t first_line = 0;  // the rows above it are no examples
  std::optional<Row> header;
};

// Goes by the first rows. It adds a note for each row and column that it passes over.
ColumnLayout find_layout(const Table& table, Forms forms, std::vector<std::string>& notes);

// Whether the row is made of names of columns.
bool is_header(const Row& row);

}  // namespace wick::data
