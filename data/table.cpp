// Finds the separator of a table and undoes its quoting.
#include "data/table.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "data/unicode.h"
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

char elect_separator(std::span<const Line> lines) {
  size_t votes[kSeparators.size()] = {};
  for (const Line& line : lines.first(std::min(lines.size(), kLinesThatVote))) {
    if (const std::optional<size_t> choice = vote(line.text)) ++votes[*choice];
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

void remove_left_margin(std::vector<Row>& rows) {
  auto margin = static_cast<ptrdiff_t>(kLongestLine);
  for (const auto& [line, cells] : rows) {
    const auto first = std::find_if(cells.begin(), cells.end(), [](const std::string& cell) { return !cell.empty(); });
    margin = std::min(margin, first - cells.begin());
  }
  for (auto& [line, cells] : rows) cells.erase(cells.begin(), cells.begin() + margin);
}

}  // namespace

Table parse_table(const TextFile& file) {
  std::span<const Line> lines = file.lines;
  const std::optional<char> declared =
      lines.empty() ? std::nullopt : declared_separator(lines[0].text, location(file.path, lines[0].number));
  if (declared) lines = lines.subspan(1);
  Table table{.path = file.path, .separator = declared ? *declared : elect_separator(lines)};
  for (const auto& [number, text] : lines) {
    Split split = split_cells(text, table.separator);
    if (split.problem != nullptr) {
      fail(location(file.path, number), split.problem, " in ", quote(text),
           "; to start a cell with a quote, put the cell in quotes and double those inside it");
    }
    if (!split.cells.empty()) table.rows.push_back({number, std::move(split.cells)});
  }
  remove_left_margin(table.rows);
  return table;
}

std::string separator_name(char separator) {
  return separator == '\t' ? "tabs" : separator == ',' ? "commas" : "semicolons";
}

}  // namespace wick::data
