// Finds the column of a table that numbers the classes, and the one that names them.
#include "data/text/label_table.h"

#include <algorithm>
#include <charconv>

#include "data/text/table.h"
#include "data/text/unicode.h"
#include "runtime/fail.h"

namespace wick::data {
namespace {

constexpr size_t kMostRowsAbove = 21;
constexpr size_t kMostColumnsTried = 16;
// The best comes first.
constexpr std::string_view kNameHeaders[] = {"name", "classname", "labelname", "label", "class", "category"};

// A spreadsheet may write 3 as 3.0.
std::optional<size_t> number_at(const Row& row, size_t column) {
  if (column >= row.cells.size()) return {};
  std::string_view cell = row.cells[column];
  if (cell.ends_with(".0")) cell.remove_suffix(2);
  size_t number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  return error == std::errc() && end == cell.data() + cell.size() ? std::optional(number) : std::nullopt;
}

// The rows that a column numbers.
struct Numbering {
  std::optional<Row> header;
  Row first;
  size_t count = 0;
};

std::optional<Numbering> find_numbering(Table table, size_t column, size_t most) {
  Numbering found;
  std::vector<bool> seen(most);
  size_t above = 0;
  while (const std::optional<Row> row = table.next()) {
    const std::optional<size_t> label = number_at(*row, column);
    if (!label && found.count == 0 && ++above <= kMostRowsAbove) {
      found.header = row;
      continue;
    }
    const size_t width = std::max<size_t>(found.header ? found.header->cells.size() : 0, 2);
    if (!label || *label >= most || seen[*label] || row->cells.size() < 2 || row->cells.size() > width) return {};
    seen[*label] = true;
    if (found.count++ == 0) found.first = *row;
  }
  const auto missing = static_cast<size_t>(std::find(seen.begin(), seen.end(), false) - seen.begin());
  return found.count >= 2 && missing == found.count ? std::optional(found) : std::nullopt;
}

size_t find_name_column(const Numbering& rows, size_t numbers, const std::string& path) {
  if (!rows.header || rows.header->cells.size() <= 2) return numbers == 0 ? 1 : 0;
  std::vector<size_t> texts;
  for (size_t column = 0; column < rows.first.cells.size(); ++column) {
    if (!number_at(rows.first, column)) texts.push_back(column);
  }
  for (const std::string_view name : kNameHeaders) {
    for (const size_t column : texts) {
      if (fold_name(rows.header->cells[column]) == name) return column;
    }
  }
  if (texts.size() == 1) return texts[0];
  fail(location(path, rows.header->line), "cannot tell which column has the names of the classes; call it \"name\"");
}

// The column of numbers, and its rows.
std::optional<std::pair<size_t, Numbering>> find_numbers(const TextFile& file) try {
  const Table table(file);
  for (size_t column = 0; column < kMostColumnsTried; ++column) {
    if (const auto rows = find_numbering(table, column, file.filled_count)) return std::pair(column, *rows);
  }
  return {};
} catch (const Error&) {
  return {};  // a plain list may have quotes that a table cannot
}

}  // namespace

std::optional<std::vector<std::string>> parse_label_table(const TextFile& file) {
  const auto found = find_numbers(file);
  if (!found) return {};
  const auto& [numbers, rows] = *found;
  const size_t column = find_name_column(rows, numbers, file.path);
  std::vector<std::string> names(rows.count);
  for (Table table(file); const std::optional<Row> row = table.next();) {
    const std::optional<size_t> label = number_at(*row, numbers);
    if (!label) continue;
    if (column >= row->cells.size() || row->cells[column].empty()) {
      fail(location(file.path, row->line), "the name of class ", *label, " is empty");
    }
    names[*label] = std::string(row->cells[column]);
  }
  return names;
}

}  // namespace wick::data
