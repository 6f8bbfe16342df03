// Rounds numbers for display, and lines up columns.
#include "runtime/format.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/quote.h"
#include "runtime/utf8.h"

namespace wick {
namespace {

// The characters of valid UTF-8.
size_t width_of(const std::string& text) {
  return std::count_if(text.begin(), text.end(), [](char byte) { return !is_continuation(byte); });
}

std::string three_digits(double value) { return fixed(value, value < 10 ? 2 : value < 100 ? 1 : 0); }

}  // namespace

std::string fixed(double value, int decimals) {
  char text[64];
  const auto format = std::abs(value) < 1e9 ? std::chars_format::fixed : std::chars_format::scientific;
  return {text, std::to_chars(text, std::end(text), value, format, std::min(decimals, 17)).ptr};
}

std::string rounded_text(double value) {
  char text[32];
  return {text, std::to_chars(text, std::end(text), value, std::chars_format::general, 4).ptr};
}

std::string percent(double share) { return fixed(100 * share, 1) + "%"; }

std::string grouped(int64_t count) {
  std::string text = std::to_string(count);
  for (int64_t at = std::ssize(text) - 3; at > (count < 0 ? 1 : 0); at -= 3) text.insert(at, 1, ',');
  return text;
}

std::string size_text(double bytes) {
  constexpr const char* kUnits[] = {" B", " KiB", " MiB", " GiB", " TiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < std::size(kUnits); ++unit) bytes /= 1024;
  return fixed(bytes, unit == 0 ? 0 : 1) + kUnits[unit];
}

std::string time_text(double seconds) {
  return seconds < 1e-3 ? three_digits(seconds * 1e6) + " us"
         : seconds < 1  ? three_digits(seconds * 1e3) + " ms"
                        : three_digits(seconds) + " s";
}

TextTable::TextTable(const std::vector<std::string>& headings, size_t left_aligned) : left_aligned_(left_aligned) {
  add(headings);
}

void TextTable::add(const std::vector<std::string>& cells) {
  widths_.resize(std::max(widths_.size(), cells.size()));
  std::vector<std::string>& row = rows_.emplace_back();
  for (size_t i = 0; i < cells.size(); ++i) {
    widths_[i] = std::max(widths_[i], width_of(row.emplace_back(printable(cells[i]))));
  }
}

std::string TextTable::text() const {
  std::string text;
  for (const std::vector<std::string>& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t gap = widths_[i] - width_of(row[i]);
      text.append(i < left_aligned_ ? 0 : gap, ' ').append(row[i]).append(i < left_aligned_ ? gap + 2 : 2, ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

}  // namespace wick
