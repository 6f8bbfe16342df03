// Checks each row of a table and cuts its cells into characters and tags.
#include "data/text/columns.h"

#include <algorithm>
#include <optional>
#include <string_view>

#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

// What a spreadsheet leaves of a word that it took for a formula, such as "-ing".
constexpr std::string_view kSpreadsheetErrors[] = {"#NAME?", "#N/A", "#REF!", "#VALUE!"};

bool has(std::string_view text, std::string_view characters) {
  return text.find_first_of(characters) != std::string_view::npos;
}

void check_cell(const std::string& cell, const char* role, const std::string& where) {
  if (cell.empty()) fail(where, "the ", role, " is empty");
  if (has(cell, "\t")) fail(where, "the ", role, ' ', quote(cell), " holds a tab");
  if (std::find(std::begin(kSpreadsheetErrors), std::end(kSpreadsheetErrors), cell) != std::end(kSpreadsheetErrors)) {
    fail(where, "the ", role, " is the spreadsheet error ", cell, "; format the column as text");
  }
}

std::vector<std::string> parse_word(const std::string& cell, const char* role, const std::string& where) {
  check_cell(cell, role, where);
  return split_characters(cell);
}

std::vector<std::string> parse_tags(const std::string& cell, const std::string& where) {
  check_cell(cell, "list of tags", where);
  if (has(cell, "\"")) fail(where, "the tags ", quote(cell), " hold a stray quote");
  std::vector<std::string> tags;
  for (size_t start = 0; start <= cell.size();) {
    const size_t end = std::min(cell.find(';', start), cell.size());
    tags.emplace_back(trim(std::string_view(cell).substr(start, end - start)));
    start = end + 1;
  }
  while (tags.size() > 1 && tags.back().empty()) tags.pop_back();
  if (std::find(tags.begin(), tags.end(), "") != tags.end()) fail(where, "an empty tag in ", quote(cell));
  return tags;
}

void check_width(const Row& row, const ColumnLayout& layout, const Table& table, const std::string& where) {
  const size_t needed = std::max({layout.lemma, layout.form.value_or(0), layout.tags}) + 1;
  const size_t found = row.cells.size();
  if (found >= needed && found <= layout.width) return;
  const char* hint = "";
  if (found > layout.width && table.separator() != '\t') {
    hint = "; put a cell that holds the separator in quotes";
  } else if (!layout.header && found > layout.width) {
    hint = "; under a header that says lemma, form and tags, other columns are ignored";
  } else if (!layout.header && row.line == layout.first_line) {
    hint = "; if this is a title, start it with \"# \"";
  }
  const char* names = layout.header ? "as in the header" : layout.width == 2 ? "lemma, tags" : "lemma, form, tags";
  fail(where, "expected ", layout.width, " columns (", names, ") separated by ", separator_name(table.separator()),
       ", but found ", found, ": ", quote(join(row.cells, " | ")), hint);
}

// Columns in another order would train a model without complaint, on nonsense.
void check_order(const std::string& word, const std::string& tags, const ColumnLayout& layout,
                 const std::string& where) {
  if (!has(word, ";") || has(tags, ";")) return;
  if (layout.header && has(word, "abcdefghijklmnopqrstuvwxyz")) return;
  fail(where, quote(word), " looks like tags but stands where a word should",
       layout.header ? "" : "; name the columns in a header if their order is not lemma, form, tags");
}

Example parse_row(const Row& row, const ColumnLayout& layout, const Table& table) {
  const std::string where = location(table.path(), row.line);
  check_width(row, layout, table, where);
  const std::string& tags = row.cells[layout.tags];
  if (!has(tags, ";") && is_header(row)) fail(where, "a header row among the examples");
  Example example{.line = row.line};
  example.lemma = parse_word(row.cells[layout.lemma], "lemma", where);
  if (layout.form) example.form = parse_word(row.cells[*layout.form], "form", where);
  example.tags = parse_tags(tags, where);
  check_order(row.cells[layout.lemma], tags, layout, where);
  if (layout.form || (!layout.header && layout.width == 3)) {
    check_order(row.cells[layout.form.value_or(1)], tags, layout, where);
  }
  return example;
}

// Checks what only shows in the examples as a whole: whether their tags were split as they were meant to be.
void check_tag_lists(Corpus& corpus, const Table& table, const ColumnLayout& layout) {
  const auto& examples = corpus.examples;
  if (std::any_of(examples.begin(), examples.end(), [](const Example& example) { return example.tags.size() > 1; })) {
    return;
  }
  if (table.separator() == ';' && !layout.header && !layout.form && layout.width == 3) {
    fail(location(table.path(), examples[0].line), "cannot tell whether the second column is a form or a tag; ",
         "put the tags in quotes, or add a header");
  }
  for (const Example& example : examples) {
    if (!has(example.tags[0], " ,|")) continue;
    corpus.notes.push_back(concat(location(table.path(), example.line), ": read ", quote(example.tags[0]),
                                  " as one tag, since only semicolons separate tags"));
    return;
  }
}

}  // namespace

Corpus parse_columns(const TextFile& file, Forms forms) {
  Table table(file);
  Corpus corpus{.path = file.path, .format = Format::kColumns};
  const ColumnLayout layout = find_layout(table, forms, corpus.notes);
  while (const std::optional<Row> row = table.next()) {
    if (row->line < layout.first_line) continue;
    if (layout.header && row->cells == layout.header->cells) {
      corpus.notes.push_back(concat(location(file.path, row->line), ": skipped a repeat of the header row"));
    } else {
      corpus.examples.push_back(parse_row(*row, layout, table));
    }
  }
  if (corpus.examples.empty()) fail(printable(file.path), "the file holds no examples");
  check_tag_lists(corpus, table, layout);
  return corpus;
}

Example parse_column_query(const std::string& lemma, const std::string& tags, const std::string& where) {
  return {.lemma = parse_word(normalize(lemma), "lemma", where), .tags = parse_tags(normalize(tags), where)};
}

}  // namespace wick::data
