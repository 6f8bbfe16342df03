// What a profiler has seen, and the two ways of showing it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <vector>

#include "wick/profiler.h"

namespace wick {

// Something that took time on one thread, or a reading of a device's memory. Times are in nanoseconds.
struct TraceEvent {
  enum class Kind : uint8_t {
    kKernel,  // a whole call, on the thread that made it
    kTasks,   // another thread's share of it
    kSpan,
    kAllocated,
    kReserved,
  };
  Kind kind;
  int thread;
  int64_t label;  // the index of a row, or else of a name
  int64_t start;
  int64_t value;  // a duration, or bytes
};

struct detail::Recording {
  int64_t max_events = 0;
  int64_t start = 0;
  int64_t end = 0;  // 0 while it goes on
  std::vector<ProfileRow> rows;
  std::vector<SpanRow> spans;
  std::vector<std::string> names;  // of spans and devices
  std::deque<TraceEvent> events;
  int64_t dropped_events = 0;

  std::map<std::string, int64_t, std::less<>> row_indices;
  std::map<std::string, int64_t, std::less<>> span_indices;
  std::map<std::string, int64_t, std::less<>> name_indices;
  std::map<std::pair<int64_t, TraceEvent::Kind>, int64_t> last_readings;
};

using detail::Recording;

// `rows` are sorted, and were recorded in `seconds`.
std::string format_table(std::vector<ProfileRow> rows, int64_t max_rows, double seconds, int64_t dropped_events);
std::string format_table(const std::vector<SpanRow>& rows, int64_t max_rows, double seconds);

// How each trace starts.
inline constexpr std::string_view kTraceOpening = R"({"traceEvents":[)";

void write_trace(const Recording& recording, const std::string& path);

}  // namespace wick
