// Reads a list of class names, as people type it, number it or save it from a spreadsheet.
#include <algorithm>
#include <charconv>
#include <functional>
#include <optional>
#include <span>

#include "data/text/label_table.h"
#include "data/text/text_file.h"
#include "data/text/unicode.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/data/image_dataset.h"

namespace wick::data {
namespace {

// Commas are common inside names, as in "tench, Tinca tinca", so a line is not cut into cells. Only the empty ones
// that a spreadsheet adds at its ends are removed.
std::string without_margins(std::string line) {
  std::replace(line.begin(), line.end(), '\t', ' ');
  line = normalize(line);
  line.erase(0, line.find_first_not_of(",; "));
  line.erase(line.find_last_not_of(",; ") + 1);
  return line;
}

std::string unquoted(const std::string& name) {
  if (name.size() < 2 || !name.starts_with('"') || !name.ends_with('"')) return name;
  std::string inner;
  for (size_t i = 1; i + 1 < name.size(); ++i) {
    if (name[i] == '"' && (name[++i] != '"' || i + 1 == name.size())) return name;
    inner += name[i];
  }
  return normalize(inner);
}

struct Numbered {
  size_t label = 0;
  std::string name;
};

// "0 cat", "1: dog" or "2,bird".
std::optional<Numbered> split_number(std::string_view line) {
  const bool quoted = line.starts_with('"');
  size_t label = 0;
  const auto [end, error] = std::from_chars(line.data() + (quoted ? 1 : 0), line.data() + line.size(), label);
  if (error != std::errc()) return {};
  line.remove_prefix(end - line.data());
  if (quoted && !line.starts_with('"')) return {};
  if (quoted) line.remove_prefix(1);
  if (line.starts_with(". ")) line.remove_prefix(1);
  const size_t start = line.find_first_not_of(" :,;");
  if (start == 0 || start == std::string_view::npos) return {};
  return Numbered{label, unquoted(std::string(line.substr(start)))};
}

// Whether each line starts with a label, and none is missing.
bool are_numbered(std::span<const std::string> lines) {
  if (lines.size() < 2) return false;
  std::vector<bool> seen(lines.size());
  std::vector<size_t> hashes;
  for (const std::string& line : lines) {
    const std::optional<Numbered> entry = split_number(line);
    if (!entry || entry->label >= seen.size() || seen[entry->label]) return false;
    seen[entry->label] = true;
    hashes.push_back(std::hash<std::string>()(entry->name));
  }
  // In "0 fingers", "1 finger" and "2 fingers", the numbers belong to the names. ImageNet has two cranes, though.
  std::ranges::sort(hashes);
  return static_cast<size_t>(hashes.end() - std::unique(hashes.begin(), hashes.end())) <= lines.size() / 100;
}

// Leaves the names of numbered lines, in the order of their labels.
void sort_by_numbers(std::vector<std::string>& lines) {
  const auto entry = [&](size_t i) { return split_number(lines[i]).value_or(Numbered{i}); };
  for (size_t i = 0; i < lines.size(); ++i) {
    for (size_t label = 0; (label = entry(i).label) != i;) std::swap(lines[i], lines[label]);
    lines[i] = entry(i).name;
  }
}

bool looks_like_json(std::string_view line) {
  return line == "[" || line.starts_with("[\"") || line.starts_with("['") || line.starts_with('{');
}

std::vector<std::string> read_lines(const TextFile& file) {
  std::vector<std::string> lines;
  lines.reserve(file.filled_count);
  for (Lines rest = file.lines(); const std::optional<Line> line = rest.next();) {
    const std::string text = without_margins(std::string(line->text));
    if (lines.empty() && (text == "sep=" || text == "\"sep=;\"" || text == "\"sep=,\"")) continue;  // Excel's hint
    if (!unquoted(text).empty()) lines.push_back(text);  // a copy has no spare capacity
  }
  return lines;
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  const TextFile file = read_text(path);
  if (std::optional names = parse_label_table(file)) return std::move(*names);
  std::vector<std::string> lines = read_lines(file);
  if (lines.empty()) fail(printable(path), "the file has no class names: expected one on each line");
  if (looks_like_json(lines[0]))
    fail(printable(path), "the file looks like JSON: expected one class name on each line");
  if (!are_numbered(lines) && are_numbered(std::span(lines).subspan(1))) lines.erase(lines.begin());  // a header
  if (are_numbered(lines)) {
    sort_by_numbers(lines);
  } else {
    for (std::string& line : lines) line = unquoted(line);
  }
  return lines;
}

}  // namespace wick::data
