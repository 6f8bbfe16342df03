// A run's figures as a table, as JSON and as a picture.
#pragma once

#include <string>
#include <vector>

#include "bench/measure.h"

namespace wick::bench {

struct Report {
  std::string hardware;
  std::vector<std::string> libraries;  // a line about each plug-in and each rival
  std::vector<Roof> roofs;
  std::vector<Row> rows;
  std::vector<Row> totals;
};

// Prints to stdout, a case at a time, since a run can take minutes.
class Table {
 public:
  // Prints what the report says of the machine, and the heading.
  Table(const Report& report, const std::vector<Selected>& cases);
  void print(const std::vector<Row>& rows);
  void print_notes() const;

 private:
  int name_width_ = 4;
  int variant_width_ = 7;
  std::vector<std::string> notes_;
};

std::string to_json(const Report& report);

// An SVG file.
std::string draw_roofline(const Report& report);

// What printf() would print for a format with one double.
std::string printed(const char* format, double value);

}  // namespace wick::bench
