// Reads inflection examples from the columns of a table.
#pragma once

#include <string>

#include "data/text/column_layout.h"
#include "data/text/text_file.h"
#include "wick/data/corpus.h"

namespace wick::data {

Corpus parse_columns(const TextFile& file, Forms forms);

// A query from two cells that check_line() has passed.
Example parse_column_query(const std::string& lemma, const std::string& tags, const std::string& where);

}  // namespace wick::data
