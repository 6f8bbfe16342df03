// Tells titles and headers from examples. In doubt a row is an example, so that a broken one is reported, not lost.
#include "data/text/column_layout.h"

#include <algorithm>
#include <set>
#include <span>
#include <string_view>

#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr size_t kMostTitleRows = 20;
constexpr size_t kSampleRows = 1000;
constexpr size_t kSampleCells = 20000;

// The best name comes first, so that "source" is the lemma only when no column is called "lemma".
constexpr std::string_view kLemmaNames =
    "lemma lemmas lemmata lexeme baseform citationform headword infinitive base stem root source src input word";
constexpr std::string_view kFormNames =
    "form forms inflectedform wordform surfaceform targetform inflected inflection surface target tgt trg output word";
constexpr std::string_view kTagNames =
    "tags tag features feature feats msd morphtags morphologicaltags morphologicalfeatures morphology morph unimorph "
    "analysis attributes labels label";

bool is_upper(char letter) { return letter >= 'A' && letter <= 'Z'; }
bool is_lower(char letter) { return letter >= 'a' && letter <= 'z'; }
bool has_lower_or_foreign(const std::string& text) {
  return std::any_of(text.begin(), text.end(), [](char byte) { return is_lower(byte) || (byte & 0x80) != 0; });
}

// "Inflected form" and "inflected_form" are the same name.
std::string plain_name(const std::string& cell) {
  std::string name;
  for (const char letter : cell) {
    if (std::string_view(" _-.:#()").find(letter) != std::string_view::npos) continue;
    name += is_upper(letter) ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return name;
}

std::optional<size_t> find_column(const Row& row, std::string_view names, std::optional<size_t> taken = {}) {
  std::vector<std::string> cells;
  cells.reserve(row.cells.size());
  for (const std::string& cell : row.cells) cells.push_back(plain_name(cell));
  if (taken) cells[*taken].clear();
  while (!names.empty()) {
    const std::string_view name = names.substr(0, names.find(' '));
    const auto found = std::find(cells.begin(), cells.end(), name);
    if (found != cells.end()) return found - cells.begin();
    names.remove_prefix(std::min(names.size(), name.size() + 1));
  }
  return std::nullopt;
}

// Those that may be titles or the header, and a sample of the rest.
std::vector<Row> first_rows(Table table) {
  constexpr size_t kTop = kMostTitleRows + 1;
  std::vector<Row> rows;
  for (size_t cells = 0; rows.size() <= kTop || (rows.size() < kTop + kSampleRows && cells < kSampleCells);) {
    std::optional<Row> row = table.next();
    if (!row) break;
    cells += rows.emplace_back(std::move(*row)).cells.size();
  }
  return rows;
}

// What the first rows are like, as a measure for the ones at the very top.
struct Sample {
  std::set<std::string> tags;
  size_t width = 0;              // of most rows, if that is 2, or else 3
  bool upper_case_tags = false;  // whether nearly all rows end in something like "V;PST"
};

Sample take_sample(std::span<const Row> rows) {
  rows = rows.first(std::min(rows.size(), kSampleRows));
  Sample sample;
  size_t pairs = 0;
  size_t wider = 0;
  size_t upper_case = 0;
  for (const auto& [line, cells] : rows) {
    if (cells.size() < 2) continue;
    ++(cells.size() == 2 ? pairs : wider);
    if (!has_lower_or_foreign(cells.back())) ++upper_case;
    std::string tags = cells.back();
    std::replace(tags.begin(), tags.end(), ';', ' ');
    for (std::string& tag : split_words(tags)) sample.tags.insert(std::move(tag));
  }
  sample.width = pairs > wider ? 2 : 3;
  sample.upper_case_tags = upper_case > 0 && upper_case * 10 >= (pairs + wider) * 8;
  return sample;
}

// Whether tags show anywhere in the row, as when an example was typed with the wrong separator.
bool shows_tags(const Row& row, const Sample& sample) {
  std::string text = join(row.cells, " ");
  for (size_t at = text.find(';'); at != std::string::npos; at = text.find(';', at + 1)) {
    if (at + 1 < text.size() && text[at + 1] != ' ') return true;
  }
  std::replace(text.begin(), text.end(), ',', ' ');
  const std::vector<std::string> words = split_words(text);
  return !words.empty() && is_upper(words.back()[0]) && !has_lower_or_foreign(words.back()) &&
         (is_lower(text[0]) || sample.tags.contains(words.back()));
}

// A title above no header must differ from an example that lost some of its cells.
bool is_title(const Row& row, const Row& next, const Sample& sample) {
  if (shows_tags(row, sample)) return false;
  const std::string& text = row.cells[0];
  if (text.starts_with("# ") || (text.starts_with('#') && row.cells.size() == 1)) return true;
  if (row.cells.size() > 1) return false;
  const size_t words = split_words(text).size();
  if (next.line > row.line + 1 || words > 2) return true;
  return starts_with_capital(text) && (words > 1 || !starts_with_capital(next.cells[0]));
}

// Whether the row ends in a word where the others end in tags, as a header with names of its own would.
bool stands_out(const Row& row, const Sample& sample) {
  const std::string& last = row.cells.back();
  return row.cells.size() == sample.width && sample.upper_case_tags && has_lower_or_foreign(last) &&
         last.find(';') == std::string::npos && !sample.tags.contains(last);
}

// A column that the header calls by an unknown name is taken from its usual place.
ColumnLayout read_header(const Row& row, Forms forms, const std::string& where, std::vector<std::string>& notes) {
  ColumnLayout layout{.width = row.cells.size(), .header = row};
  std::optional<size_t> lemma = find_column(row, kLemmaNames);
  std::optional<size_t> form = find_column(row, kFormNames, lemma);
  std::optional<size_t> tags = find_column(row, kTagNames);
  notes.push_back(concat(where, ": skipped the header row"));
  const auto settle = [&](std::optional<size_t>& column, const char* role, size_t usual) {
    if (!column) {
      if (layout.width > 3 || usual >= layout.width || usual == lemma || usual == form || usual == tags) {
        fail(where, "the header names no ", role, " column; call the columns lemma, form and tags");
      }
      column = usual;
      notes.push_back(concat(where, ": took the column ", quote(row.cells[usual]), " for the ", role));
    }
    for (size_t i = *column + 1; i < layout.width; ++i) {
      if (plain_name(row.cells[i]) == plain_name(row.cells[*column])) {
        fail(where, "two columns are called ", quote(row.cells[i]));
      }
    }
    return *column;
  };
  layout.lemma = settle(lemma, "lemma", 0);
  layout.tags = settle(tags, "tags", layout.width - 1);
  if (forms == Forms::kRequired) layout.form = settle(form, "form", 1);
  for (size_t i = 0; i < layout.width; ++i) {
    if (i == lemma || i == form || i == tags) continue;
    notes.push_back(concat(where, ": ignored column ", i + 1, ", ", quote(row.cells[i])));
  }
  return layout;
}

}  // namespace

bool is_header(const Row& row) {
  const std::vector<std::string>& cells = row.cells;
  const std::optional<size_t> lemma = find_column(row, kLemmaNames);
  const std::optional<size_t> form = find_column(row, kFormNames, lemma);
  const std::optional<size_t> tags = find_column(row, kTagNames);
  // One known name is not enough: "tag, tags, N;PL", "form, forms, N;PL" and "word, word, N" are examples.
  if (!tags) return cells.size() == 3 && lemma == 0 && form == 1 && plain_name(cells[0]) != plain_name(cells[1]);
  return lemma || form || (*tags > 0 && *tags == cells.size() - 1 && *tags < 3 && !cells[0].empty());
}

ColumnLayout find_layout(const Table& table, Forms forms, std::vector<std::string>& notes) {
  const std::vector<Row> head = first_rows(table);
  const std::span<const Row> rows = head;
  if (rows.empty()) return {};
  const auto sample_after = [&](size_t row) { return take_sample(rows.subspan(row + 1)); };

  // Whatever stands above a header is a title, unless it is an example.
  const size_t reach = std::min(rows.size() - 1, kMostTitleRows);
  size_t top = 0;
  while (top <= reach && !is_header(rows[top])) ++top;
  const Sample sample = sample_after(top <= reach ? top : 0);
  const bool has_header = top <= reach && std::none_of(rows.begin(), rows.begin() + static_cast<ptrdiff_t>(top),
                                                       [&](const Row& row) { return shows_tags(row, sample); });
  if (!has_header) {
    for (top = 0; top < reach && is_title(rows[top], rows[top + 1], sample);) ++top;
    if (stands_out(rows[top], sample_after(top))) {
      fail(location(table.path(), rows[top].line), "cannot tell whether ", quote(join(rows[top].cells, " | ")),
           " is a header or an example; add a header that says lemma, form and tags, or reword this one");
    }
  }
  for (const Row& title : rows.first(top)) {
    notes.push_back(concat(location(table.path(), title.line), ": skipped the title ", quote(join(title.cells, " "))));
  }

  if (has_header) {
    ColumnLayout layout = read_header(rows[top], forms, location(table.path(), rows[top].line), notes);
    layout.first_line = rows[top].line + 1;
    return layout;
  }
  if (forms == Forms::kRequired) return {.lemma = 0, .form = 1, .tags = 2, .width = 3, .first_line = rows[top].line};
  const size_t width = take_sample(rows.subspan(top)).width;
  return {.lemma = 0, .tags = width - 1, .width = width, .first_line = rows[top].line};
}

}  // namespace wick::data
