// Finds the separator of a table and undoes its quoting.
#include "data/text/table.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

// From the least to the most likely to stand inside a cell.
constexpr std::string_view kSeparators = "\t,;";
constexpr size_t kLinesThatVote = 1000;
constexpr size_t kNowhere = std::string_view::npos;

struct Split {
  std::vector<std::string> cells;
  const char* problem = nullptr;
};

// Takes the text up to the closing quote off `rest`, which starts after the opening one.
std::optional<std::string> take_quoted(std::string_view& rest) {
  std::string cell;
  for (size_t mark = rest.find('"'); mark != kNowhere; mark = rest.find('"')) {
    cell += rest.substr(0, mark);
    rest.remove_prefix(mark + 1);
    if (!rest.starts_with('"')) return cell;
    cell += '"';
    rest.remove_prefix(1);
  }
  return std::nullopt;
}

std::string_view take_until(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(taken.size());
  return taken;
}

Split split_cells(std::string_view rest, char separator) {
  Split split;
  for (;; rest.remove_prefix(1)) {
    if (trim(rest.substr(0, rest.find(separator))).starts_with('"')) {
      rest.remove_prefix(rest.find('"') + 1);
      const std::optional<std::string> cell = take_quoted(rest);
      if (!cell) return {.problem = "a quote is not closed on its line"};
      if (!trim(take_until(rest, separator)).empty()) return {.problem = "text follows a closing quote"};
      split.cells.push_back(normalize(*cell));
    } else {
      split.cells.push_back(normalize(take_until(rest, separator)));
    }
    if (rest.empty()) break;
  }
  while (!split.cells.empty() && split.cells.back().empty()) split.cells.pop_back();
  return split;
}

// The index of the line's separator, if it shows one.
std::optional<size_t> vote(std::string_view line) {
  const auto splits_at = [&](char separator) { return split_cells(line, separator).cells.size() > 1; };
  // A quote that opens after a semicolon outweighs commas, which may then be part of the words.
  if (!splits_at('\t') && line.find(";\"") != kNowhere && splits_at(';')) return kSeparators.find(';');
  for (size_t i = 0; i < kSeparators.size(); ++i) {
    if (splits_at(kSeparators[i])) return i;
  }
  return std::nullopt;
}

char elect_separator(Lines lines) {
  size_t votes[kSeparators.size()] = {};
  for (size_t count = 0; count < kLinesThatVote; ++count) {
    const std::optional<Line> line = lines.next();
    if (!line) break;
    if (const std::optional<size_t> choice = vote(line->text)) ++votes[*choice];
  }
  return kSeparators[std::max_element(std::begin(votes), std::end(votes)) - std::begin(votes)];
}

std::optional<char> declared_separator(std::string_view line, const std::string& where) {
  if (line.starts_with('"')) line.remove_prefix(1);
  if (!(line.starts_with("sep=") || line.starts_with("SEP=")) || line.size() < 5) return std::nullopt;
  if (line.find_first_not_of("\" \t,;", 5) != kNowhere) return std::nullopt;
  if (kSeparators.find(line[4]) == kNowhere) fail(where, "the separator must be a tab, a comma or a semicolon");
  return line[4];
}

// The number of columns on the left that are empty in every row.
ptrdiff_t left_margin(Table table) {
  auto margin = static_cast<ptrdiff_t>(kLongestLine);
  for (std::optional<Row> row; margin > 0 && (row = table.next());) {
    const auto first = std::ranges::find_if(row->cells, [](const std::string& cell) { return !cell.empty(); });
    margin = std::min(margin, first - row->cells.begin());
  }
  return margin;
}

}  // namespace

Table::Table(const TextFile& file) : file_(file), lines_(file.lines()) {
  const std::optional<Line> first = file.lines().next();
  const std::optional<char> declared =
      first ? declared_separator(first->text, location(file.path, first->number)) : std::nullopt;
  if (declared) lines_.next();
  separator_ = declared ? *declared : elect_separator(lines_);
  margin_ = left_margin(*this);
}

std::optional<Row> Table::next() {
  while (const std::optional<Line> line = lines_.next()) {
    Split split = split_cells(line->text, separator_);
    if (split.problem != nullptr) {
      fail(location(path(), line->number), split.problem, " in ", quote(line->text),
           "; to start a cell with a quote, put the cell in quotes and double those inside it");
    }
    if (split.cells.empty()) continue;
    split.cells.erase(split.cells.begin(), split.cells.begin() + margin_);
    return Row{line->number, std::move(split.cells)};
  }
  return std::nullopt;
}

std::string separator_name(char separator) {
  return separator == '\t' ? "tabs" : separator == ',' ? "commas" : "semicolons";
}

}  // namespace wick::data
