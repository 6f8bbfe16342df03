// The profiler's tables as text.
#include "runtime/fail.h"
#include "runtime/format.h"
#include "runtime/profiler/recording.h"

namespace wick {
namespace {

// Nothing for what was not counted.
std::string billions_per_second(double count, double seconds) {
  return count > 0 && seconds > 0 ? fixed(count / seconds / 1e9, 1) : "";
}

}  // namespace

std::string format_table(std::vector<ProfileRow> rows, int64_t max_rows, double seconds, int64_t dropped_events) {
  double in_kernels = 0;
  for (const ProfileRow& row : rows) in_kernels += row.seconds;

  if (std::ssize(rows) > max_rows) {
    ProfileRow others{.op = concat(std::ssize(rows) - max_rows, " more")};
    for (; std::ssize(rows) > max_rows; rows.pop_back()) {
      others.calls += rows.back().calls;
      others.seconds += rows.back().seconds;
    }
    rows.push_back(others);
  }

  TextTable table({"op", "kernel", "variant", "calls", "time", "share", "GFLOP/s", "bytes", "GB/s"}, 3);
  for (const ProfileRow& row : rows) {
    table.add({row.op, row.kernel, row.variant, grouped(row.calls), time_text(row.seconds),
               percent(in_kernels > 0 ? row.seconds / in_kernels : 0), billions_per_second(row.operations, row.seconds),
               row.bytes > 0 ? size_text(row.bytes) : "", billions_per_second(row.bytes, row.seconds)});
  }
  std::string text = concat(table.text(), "Kernels took ", time_text(in_kernels), " of ", time_text(seconds), ".\n");
  if (dropped_events > 0) text += concat("The trace lacks its last ", grouped(dropped_events), " events.\n");
  return text;
}

// Spans nest, so those that are left out have no sum.
std::string format_table(const std::vector<SpanRow>& rows, int64_t max_rows, double seconds) {
  TextTable table({"span", "calls", "time", "each", "share"}, 1);
  for (int64_t i = 0; i < std::ssize(rows) && i < max_rows; ++i) {
    const SpanRow& row = rows[i];
    table.add({row.name, grouped(row.calls), time_text(row.seconds),
               time_text(row.seconds / static_cast<double>(row.calls)),
               percent(seconds > 0 ? row.seconds / seconds : 0)});
  }
  return table.text() + (std::ssize(rows) > max_rows ? concat("And ", std::ssize(rows) - max_rows, " more.\n") : "");
}

}  // namespace wick
