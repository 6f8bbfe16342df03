// Reads a list of class names, as people type it, number it or save it from a spreadsheet.
#include <algorithm>
#include <charconv>
#include <optional>
#include <set>
#include <span>

#include "data/text_file.h"
#include "data/unicode.h"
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

// The names in the order of their labels, if each line starts with one ("0 cat", "1: dog", "2,bird") and none is
// missing.
std::optional<std::vector<std::string>> by_numbers(std::span<const std::string> lines) {
  if (lines.size() < 2) return {};
  std::vector<std::string> names(lines.size());
  for (std::string_view line : lines) {
    const bool quoted = line.starts_with('"');
    size_t label = 0;
    const auto [end, error] = std::from_chars(line.data() + (quoted ? 1 : 0), line.data() + line.size(), label);
    if (error != std::errc() || label >= names.size() || !names[label].empty()) return {};
    line.remove_prefix(end - line.data());
    if (quoted && !line.starts_with('"')) return {};
    if (quoted) line.remove_prefix(1);
    if (line.starts_with(". ")) line.remove_prefix(1);
    const size_t start = line.find_first_not_of(" :,;");
    if (start == 0 || start == std::string_view::npos) return {};
    names[label] = unquoted(std::string(line.substr(start)));
  }
  // In "0 fingers", "1 finger" and "2 fingers", the numbers belong to the names. ImageNet has two cranes, though.
  if (std::set(names.begin(), names.end()).size() < names.size() - names.size() / 100) return {};
  return names;
}

bool looks_like_json(std::string_view line) {
  return line == "[" || line.starts_with("[\"") || line.starts_with("['") || line.starts_with('{');
}

}  // namespace

std::vector<std::string> read_labels(const std::string& path) {
  std::vector<std::string> lines;
  for (const Line& line : read_text(path).lines) {
    std::string text = without_margins(line.text);
    if (lines.empty() && (text == "sep=" || text == "\"sep=;\"" || text == "\"sep=,\"")) continue;  // Excel's hint
    if (!unquoted(text).empty()) lines.push_back(std::move(text));
  }
  if (lines.empty()) fail(printable(path), "the file has no class names: expected one on each line");
  if (looks_like_json(lines[0]))
    fail(printable(path), "the file looks like JSON: expected one class name on each line");
  if (auto names = by_numbers(lines)) return *names;
  if (auto names = by_numbers(std::span(lines).subspan(1))) return *names;  // under a header
  for (std::string& line : lines) line = unquoted(line);
  return lines;
}

}  // namespace wick::data
