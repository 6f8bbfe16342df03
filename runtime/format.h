// Numbers and tables as people read them, whatever the locale.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace wick {

// "3.14", or with an exponent from a billion on.
std::string fixed(double value, int decimals);
// Four significant digits: "0.1235" or "1.235e+07".
std::string rounded_text(double value);
// "12.5%".
std::string percent(double share);
// "1,234,567".
std::string grouped(int64_t count);
// "512 B" or "1.5 MiB".
std::string size_text(double bytes);
// "12.3 us", "4.56 ms" or "7.89 s".
std::string time_text(double seconds);

// Columns of text. The first `left_aligned` of them hold words, and the others numbers.
class TextTable {
 public:
  TextTable(const std::vector<std::string>& headings, size_t left_aligned);

  // The cells may be users' text.
  void add(const std::vector<std::string>& cells);
  std::string text() const;

 private:
  std::vector<std::vector<std::string>> rows_;
  std::vector<size_t> widths_;
  size_t left_aligned_;
};

}  // namespace wick
