// Checks a case's variants and times them in turns, beside the machine's ceilings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/selection.h"

namespace wick::bench {

enum class Status : uint8_t { kRight, kWrong, kSkipped };

// One variant on one case. A figure that was not measured is 0.
struct Row {
  std::string name;
  std::string variant;
  int threads = 0;  // 0 on a GPU
  Status status = Status::kRight;
  std::string reason;  // for any other status
  double error = 0;
  Work work;
  double seconds = 0;     // of one call: the median over the turns
  double spread = 0;      // between their quartiles, as a share of the median
  double speed = 0;       // as a multiple of that of the case's first timed variant
  double share = 0;       // of the nearer ceiling
  bool computes = false;  // whether that is the one for arithmetic
  double bandwidth = 0;   // the ceiling for bytes a second, at the size of these arrays
  std::string note;       // what to know before believing the figures

  double operations_per_second() const { return seconds > 0 ? work.operations / seconds : 0; }
  double bytes_per_second() const { return seconds > 0 ? work.bytes / seconds : 0; }
};

// Gives a row for each variant on each number of threads. Each is timed for about `seconds`, or without them not at
// all.
std::vector<Row> measure(const Selected& selected, Device device, const std::vector<int>& threads,
                         std::optional<double> seconds);

// What the machine can do at most. A figure that it has no loop for is 0.
struct Roof {
  int threads = 0;
  double operations_per_second = 0;
  double bytes_per_second = 0;  // from main memory
};

Roof measure_roof(Device device, int threads);

}  // namespace wick::bench
