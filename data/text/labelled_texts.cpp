// Finds the texts and the labels in a table or in JSON records. Unlike a Table's words, a text may hold line breaks,
// be of any length, and keeps its spaces.
#include "wick/data/labelled_texts.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "data/image/listing.h"
#include "data/text/table.h"
#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "wick/json.h"

namespace wick::data {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr size_t kRowsExamined = 50;  // for the separator and the header
constexpr size_t kMostColumns = 1024;
constexpr size_t kLongestLabel = 256;
constexpr const char* kCure = "; name them with --text-column and --label-column";

// The best comes first.
constexpr std::string_view kTextNames[] = {"text",    "texts", "sentence", "review",    "reviewtext", "message",
                                           "comment", "tweet", "content",  "utterance", "document",   "body"};
constexpr std::string_view kLabelNames[] = {"label",     "labels", "class", "category",
                                            "sentiment", "intent", "topic", "target"};
constexpr std::string_view kTotalNames[] = {"total", "totals", "grandtotal", "sum"};

std::string_view stripped(std::string_view text) {
  const size_t first = text.find_first_not_of(" \t\n");
  text = first == kNowhere ? "" : text.substr(first, text.find_last_not_of(" \t\n") + 1 - first);
  return is_blank(text) ? "" : trim(text);
}

std::optional<int64_t> whole_number(std::string_view text) {
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(number) : std::nullopt;
}

// A spreadsheet may write 3 as 3.0 or 3.00E+00.
std::string as_label(const std::string& cell) {
  double number = 0;
  const auto [end, error] = std::from_chars(cell.data(), cell.data() + cell.size(), number);
  const bool is_decimal = error == std::errc() && end == cell.data() + cell.size() && cell.find('.') != kNowhere;
  return is_decimal && std::abs(number) < 1e15 && number == std::trunc(number) ? concat(static_cast<int64_t>(number))
                                                                               : normalize(cell);
}

// The same for labels that differ only in case, width, spaces or a final period. A hyphen counts, as in -1 and A-.
std::string label_key(std::string label) {
  if (label.size() > 1 && label.ends_with('.')) label.pop_back();
  std::ranges::replace(label, '-', '\n');
  return fold_name(label);
}

// The rows of RFC 4180 that are not empty. A copy goes on from the same place.
struct Rows {
  std::optional<Row> next() {
    while (!rest.empty()) {
      Row row{line};
      for (bool more = true; more;) {
        if (row.cells.size() == kMostColumns) fail(location(*path, line), "there are over ", kMostColumns, " columns");
        row.cells.emplace_back(stripped(take_cell()));
        more = rest.starts_with(separator);
        rest.remove_prefix(rest.empty() ? 0 : 1);
      }
      ++line;
      while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
      if (!row.cells.empty()) return row;
    }
    return {};
  }

  // The place of the separator or line end that comes first from `start` on.
  size_t end_from(size_t start) const {
    return std::min(rest.find_first_of(std::string{separator, '\n'}, start), rest.size());
  }

  std::string take_cell() {
    size_t end = end_from(0);
    std::string cell(rest.substr(0, end));
    if (stripped(cell).starts_with('"')) {
      std::string inside;
      size_t from = rest.find('"') + 1;
      size_t mark = rest.find('"', from);
      for (; mark != kNowhere && rest.substr(mark).starts_with("\"\""); mark = rest.find('"', from = mark + 2))
        inside += rest.substr(from, mark + 1 - from);
      inside += rest.substr(from, mark - from);
      const auto breaks = std::ranges::count(inside, '\n');
      const bool closes = mark != kNowhere && is_blank(rest.substr(mark + 1, end_from(mark) - mark - 1));
      // Many files with tabs quote nothing, so there a quote may be text, and must not swallow the rows after it.
      if (closes && !(separator == '\t' && breaks > 0 && inside.find('\t') != kNowhere)) {
        cell = std::move(inside);
        end = end_from(mark);
        line += breaks;
      } else if (separator != '\t' && (mark == kNowhere || breaks > 0)) {
        fail(location(*path, line), "a quote is not closed in ", quote(cell),
             "; to start a cell with a quote, put the cell in quotes and double those inside it");
      }
    }
    rest.remove_prefix(end);
    return cell;
  }

  const std::string* path;
  std::string_view rest;
  char separator;
  int64_t line = 1;
};

struct Layout {
  size_t text = kNowhere;
  size_t label = kNowhere;
};

size_t find_name(const std::vector<std::string>& names, const std::string& given,
                 std::span<const std::string_view> usual) {
  if (const auto exact = std::ranges::find(names, given); !given.empty() && exact != names.end())
    return exact - names.begin();
  std::vector<std::string> folded;
  folded.reserve(names.size());
  for (const std::string& name : names) folded.push_back(name.size() > kLongestLabel ? "" : fold_name(name));
  for (const std::string& name :
       given.empty() ? std::vector<std::string>(usual.begin(), usual.end()) : std::vector{fold_name(given)}) {
    if (const auto found = std::ranges::find(folded, name); found != folded.end()) return found - folded.begin();
  }
  return kNowhere;
}

std::optional<Layout> find_names(const std::vector<std::string>& names, const TextColumns& columns) {
  const Layout found{find_name(names, columns.text, kTextNames), find_name(names, columns.label, kLabelNames)};
  return found.text == kNowhere || found.label == kNowhere || found.text == found.label ? std::nullopt
                                                                                        : std::optional(found);
}

// What lies between two separators, or one and an end of the line, after so many others. Empty if it can be no label.
std::string cell_from_start(std::string_view line, size_t skipped, char separator) {
  for (size_t end = 0; (end = line.find(separator)) != kNowhere; line.remove_prefix(end + 1)) {
    if (skipped-- == 0) return std::string(end > kLongestLabel ? "" : stripped(line.substr(0, end)));
  }
  return {};
}

std::string cell_from_end(std::string_view line, size_t skipped, char separator) {
  for (size_t start = 0; (start = line.rfind(separator)) != kNowhere; line = line.substr(0, start)) {
    if (skipped-- == 0) return std::string(line.size() - start > kLongestLabel ? "" : stripped(line.substr(start + 1)));
  }
  return {};
}

// A cell of several lines, with what would be their labels if they were rows.
struct LongCell {
  int64_t line = 0;
  std::vector<std::string> labels{};
};

class Reader {
 public:
  Reader(const std::string& path, const TextColumns& columns) : result_{.path = path}, columns_(columns) {}

  LabelledTexts read() && {
    const std::string whole = decode_whole_text(read_file(result_.path), result_.path);
    const std::string_view text = stripped(whole);
    if (text.starts_with('[') && Json::is_well_formed(text)) {
      for (const Json& record : Json::parse(text, at(0)).items()) read_record(record, 0);
    } else if (text.starts_with('{') || result_.path.ends_with(".jsonl") || result_.path.ends_with(".json")) {
      for (Lines lines(whole); const std::optional<Line> line = lines.next();) {
        if (trim(line->text) == "{") fail(at(line->number), "the record is spread over several lines; put each on one");
        read_record(Json::parse(trim(line->text), at(line->number)), line->number);
      }
    } else if (!text.empty()) {
      read_table(whole);
      refuse_swallowed_rows();
    }
    if (result_.items.empty()) fail(at(0), "the file has no text with a label");
    if (!incomplete_.empty()) note("left out what lacks a text or a label: ", join_some(incomplete_, std::identity()));
    unify_labels();
    return std::move(result_);
  }

 private:
  std::string at(int64_t line) const { return location(result_.path, line); }
  template <class... Parts>
  void note(const Parts&... parts) {
    result_.notes.push_back(concat(at(0), ": ", parts...));
  }

  void add(std::string_view text, std::string label, int64_t line) {
    if (text.empty() || label.empty()) {
      incomplete_.push_back(line == 0 ? concat("record ", result_.items.size() + incomplete_.size() + 1)
                                      : concat("line ", line));
      return;
    }
    if (label.size() > kLongestLabel || label.find('\n') != kNowhere)
      fail(at(line), quote(label), " is too long for a label");
    label = as_label(label);
    ++spellings_[label_key(label)][label];
    result_.items.push_back({std::string(text), label, line});
  }

  // Each label gets its most common spelling.
  void unify_labels() {
    std::map<std::string, std::string> usual;
    std::vector<std::string> respelled;
    for (const auto& [key, counts] : spellings_) {
      const std::string& best =
          std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; })->first;
      for (const auto& entry : counts) {
        usual[entry.first] = best;
        if (entry.first != best) respelled.push_back(concat(quote(entry.first), " as ", quote(best)));
      }
    }
    for (LabelledText& item : result_.items) item.label = usual.at(item.label);
    if (!respelled.empty())
      note("labels are read as they are spelled elsewhere: ", join_some(respelled, std::identity()));
  }

  void note_others(std::vector<std::string> names, const Layout& layout, const char* noun) {
    names[layout.text] = names[layout.label] = "";
    std::erase(names, "");
    note_ignored(result_.notes, result_.path, names, noun);
  }

  void read_record(const Json& record, int64_t line) {
    if (fields_.text.empty()) {
      std::vector<std::string> names;
      for (const Json& field : record.fields()) names.emplace_back(field.name());
      const std::optional<Layout> layout = find_names(names, columns_);
      if (!layout)
        fail(at(line), "cannot find the text and the label among the fields ", join_some(names, quote), kCure);
      fields_ = {names[layout->text], names[layout->label]};
      note_others(names, *layout, "field");
    }
    const Json text = record[fields_.text];
    const Json label = record[fields_.label];
    if (label.is(JsonKind::kArray))
      fail(at(line), quote(fields_.label), " is a list, but each text must have one label");
    const bool is_literal = label.is(JsonKind::kNumber) || label.is(JsonKind::kBoolean);
    add(text.is_null() ? "" : stripped(text.text()),
        is_literal ? label.compact() : std::string(label.is_null() ? "" : stripped(label.text())), line);
  }

  // Tries each separator. The one with a header counts, and else the one that splits the most rows.
  void read_table(std::string_view text) {
    Rows start{&result_.path, text, '\t'};
    std::string_view separators = "\t;,";
    if (const size_t declared = text.starts_with('"') ? 1 : 0; text.substr(declared).starts_with("sep=")) {
      separators = text.substr(declared + 4, 1);
      start = {&result_.path, text.substr(std::min(text.find('\n'), text.size())), '\t'};
    }
    Rows best = start;
    size_t most = 0;
    for (const char separator : separators) {
      start.separator = separator;
      Rows rows = start;
      std::optional<Layout> layout;
      std::optional<Row> row;
      size_t split = 0;
      try {
        for (size_t i = 0; i < kRowsExamined && !layout && (row = rows.next()); ++i) {
          layout = find_names(row->cells, columns_);
          split += row->cells.size() > 1 ? 1 : 0;
        }
      } catch (const Error&) {  // if this is the separator, reading reports it again
      }
      if (layout) {
        note_others(row->cells, *layout, "column");
        return read_rows(rows, *layout, *row, /*is_header=*/true);
      }
      if (split > most) best = start;
      most = std::max(most, split);
    }
    read_unnamed(best);
  }

  // Of two columns, the labels are the one that repeats itself. A first row whose label never comes again is a header.
  void read_unnamed(Rows rows) {
    Rows after = rows;
    std::optional<Row> first = after.next();
    while (first && first->cells.size() < 2) {
      rows = after;
      first = after.next();
    }
    if (!first) fail(at(0), "expected a text and a label in each row, with a comma, a semicolon or a tab between them");
    const std::string problem =
        "cannot find the text and the label among the columns " + join_some(first->cells, quote);
    if (first->cells.size() != 2 || !columns_.text.empty() || !columns_.label.empty())
      fail(at(first->line), problem, kCure);
    std::set<std::string> values[2];
    for (Rows all = after; const std::optional<Row> row = all.next();) {
      for (size_t i = 0; i < 2 && row->cells.size() == 2; ++i) values[i].insert(row->cells[i]);
    }
    const auto distinct = [&](size_t i) { return values[i].size() + (values[i].contains(first->cells[i]) ? 0 : 1); };
    const size_t label = distinct(0) < distinct(1) ? 0 : 1;
    const auto is_number = [](const std::string& cell) { return whole_number(cell).has_value(); };
    if (distinct(0) == distinct(1) || std::ranges::all_of(values[1 - label], is_number))
      fail(at(first->line), problem, "; if they are there, add the header \"text,label\"");
    const bool is_header = !values[label].contains(first->cells[label]);
    note("column ", label + 1, " is taken for the labels, and line ", first->line,
         is_header ? " for a header" : " for an example");
    read_rows(is_header ? after : rows, {1 - label, label}, *first, is_header);
  }

  // A spreadsheet's last row may sum up the others. An example whose text is "total" has a label that others have too.
  bool is_total(const Row& row, Rows rest, const Layout& layout) const {
    std::string name = *std::ranges::find_if_not(row.cells, &std::string::empty);
    if (name.ends_with(':')) name.pop_back();
    if (name.size() > kLongestLabel || std::ranges::count(kTotalNames, fold_name(name)) == 0 || rest.next())
      return false;
    return layout.label >= row.cells.size() || !spellings_.contains(label_key(as_label(row.cells[layout.label])));
  }

  // If a stray quote has opened a cell and another has closed it, the cell's lines were rows. Those are whole from the
  // cell to their end, but for the last, and from their start to the cell, but for the first.
  void remember_long_cells(const Row& row, size_t label, char separator) {
    for (size_t column = 0; column < row.cells.size(); ++column) {
      if (column == label || row.cells[column].find('\n') == kNowhere) continue;
      LongCell& cell = long_cells_.emplace_back(LongCell{row.line});
      for (Lines lines(row.cells[column]); const std::optional<Line> line = lines.next();) {
        if (cell.labels.size() == kRowsExamined) break;
        cell.labels.push_back(label > column ? cell_from_end(line->text, row.cells.size() - 1 - label, separator)
                                             : cell_from_start(line->text, label, separator));
      }
      if (!cell.labels.empty()) cell.labels.erase(label > column ? cell.labels.end() - 1 : cell.labels.begin());
    }
  }

  void refuse_swallowed_rows() const {
    const auto is_known = [&](const std::string& cell) {
      return !cell.empty() && spellings_.contains(label_key(as_label(cell)));
    };
    for (const auto& [line, labels] : long_cells_) {
      const auto known = std::ranges::count_if(labels, is_known);
      if (known == 0 || 2 * known < std::ssize(labels)) continue;
      fail(at(line),
           "a quote opens a cell that takes in further rows with their labels; if it is part of the text, put "
           "the cell in quotes and double those inside it, and if these lines are one text, use JSON Lines");
    }
  }

  void read_rows(Rows rows, const Layout& layout, const Row& first, bool is_header) {
    while (std::optional<Row> row = rows.next()) {
      if (is_header && row->cells == first.cells) continue;  // files were joined
      if (is_total(*row, rows, layout)) return note("line ", row->line, " is taken for a row of totals, and left out");
      if (row->cells.size() > first.cells.size()) {
        fail(at(row->line), "the row has ", row->cells.size(), " cells, but line ", first.line, " has ",
             first.cells.size(), "; put a text with ", separator_name(rows.separator), " in quotes");
      }
      row->cells.resize(first.cells.size());
      remember_long_cells(*row, layout.label, rows.separator);
      add(row->cells[layout.text], row->cells[layout.label], row->line);
    }
  }

  LabelledTexts result_;
  const TextColumns& columns_;
  TextColumns fields_;  // as the first record spells them
  std::vector<std::string> incomplete_;
  std::vector<LongCell> long_cells_;
  std::map<std::string, std::map<std::string, int64_t>> spellings_;  // of each label, with their counts
};

}  // namespace

std::vector<std::string> LabelledTexts::labels() const {
  std::set<std::string> distinct;
  for (const LabelledText& item : items) distinct.insert(item.label);
  std::vector<std::string> sorted(distinct.begin(), distinct.end());
  if (std::ranges::all_of(sorted, [](const std::string& label) { return whole_number(label).has_value(); }))
    std::ranges::stable_sort(sorted, {}, whole_number);
  return sorted;
}

std::vector<int64_t> LabelledTexts::classes(const std::vector<std::string>& names) const {
  const bool by_number =
      std::ranges::none_of(names, [](const std::string& name) { return whole_number(name).has_value(); });
  std::map<std::string, int64_t> places;
  for (int64_t i = 0; i < std::ssize(names); ++i) places.emplace(names[i], i);
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    places.emplace(label_key(names[i]), i);
    if (by_number) places.emplace(concat(i), i);
  }
  std::vector<int64_t> found;
  found.reserve(items.size());
  for (const LabelledText& item : items) {
    const auto place = places.find(places.contains(item.label) ? item.label : label_key(item.label));
    if (place == places.end())
      fail(location(path, item.line), "the label ", quote(item.label),
           " is not among the model's: ", join_some(names, quote));
    found.push_back(place->second);
  }
  return found;
}

LabelledTexts read_labelled_texts(const std::string& path, const TextColumns& columns) {
  return Reader(path, columns).read();
}

}  // namespace wick::data
