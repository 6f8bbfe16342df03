// Writes a recording in Chrome's Trace Event Format, which Perfetto reads. Its times are in microseconds.
#include <unistd.h>

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/format.h"
#include "runtime/profiler/recording.h"
#include "runtime/quote.h"

namespace wick {
namespace {

using Kind = TraceEvent::Kind;

constexpr size_t kBytesPerWrite = 1 << 16;

std::string microseconds(int64_t nanoseconds) { return fixed(static_cast<double>(nanoseconds) / 1e3, 3); }

// All fields but the process and the start.
std::string fields_of(const TraceEvent& event, const Recording& recording) {
  if (event.kind == Kind::kAllocated || event.kind == Kind::kReserved) {
    return concat(R"("ph":"C","name":)", string_literal(recording.names[event.label] + " bytes"), R"(,"args":{")",
                  event.kind == Kind::kAllocated ? "allocated" : "reserved", R"(":)", event.value, "}");
  }
  const std::string slice = concat(R"("ph":"X","tid":)", event.thread, R"(,"dur":)", microseconds(event.value));
  if (event.kind == Kind::kSpan) {
    return concat(slice, R"(,"cat":"span","name":)", string_literal(recording.names[event.label]));
  }
  const ProfileRow& row = recording.rows[event.label];
  return concat(slice, R"(,"cat":")", event.kind == Kind::kKernel ? "kernel" : "tasks", R"(","name":)",
                string_literal(row.op), R"(,"args":{"kernel":)", string_literal(row.kernel), R"(,"variant":)",
                string_literal(row.variant), "}");
}

}  // namespace

void write_trace(const Recording& recording, const std::string& path) {
  AtomicFile file(path);
  const std::string opening = concat(R"({"pid":)", getpid(), ",");
  std::string text = concat(kTraceOpening, "\n", opening, R"("ph":"M","name":"process_name","args":{"name":"wick"}})");
  std::map<int, bool> calls_ops;  // by thread
  for (const TraceEvent& event : recording.events) {
    if (event.thread != 0) calls_ops[event.thread] |= event.kind != Kind::kTasks;
    text += concat(",\n", opening, R"("ts":)", microseconds(event.start - recording.start), ",",
                   fields_of(event, recording), "}");
    if (text.size() < kBytesPerWrite) continue;
    file.write(text);
    text.clear();
  }
  for (const auto& [thread, calls] : calls_ops) {
    text += concat(",\n", opening, R"("ph":"M","name":"thread_name","tid":)", thread, R"(,"args":{"name":")",
                   calls ? "thread" : "worker", R"("}})");
  }
  file.write(concat(text, "\n],\"otherData\":{\"dropped_events\":", recording.dropped_events, "}}\n"));
  file.commit();
}

}  // namespace wick
