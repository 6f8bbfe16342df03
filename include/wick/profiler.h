// Where the time and the memory go: a table by op, and a trace for Perfetto. docs/debugging.md shows both.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace wick {

namespace detail {
struct Recording;
}  // namespace detail

/// All calls that one op made of one variant of one kernel.
struct ProfileRow {
  std::string op;         ///< Such as "linear", or "linear backward" for all that its gradient runs.
  std::string kernel;     ///< Such as "gemm".
  std::string variant;    ///< Such as "avx2" or "avx512-winograd".
  int64_t calls = 0;      ///< How often the kernel ran.
  double seconds = 0;     ///< On the clock, however many threads shared the work.
  double operations = 0;  ///< Of the plain formula, for products, convolutions and attention; else 0.
  double bytes = 0;       ///< Of the kernel's main arrays, each element read or written once.
};

/// All spans of one name, such as the runs of one node of an ONNX graph.
struct SpanRow {
  std::string name;    ///< As ProfileSpan got it.
  int64_t calls = 0;   ///< How many there were.
  double seconds = 0;  ///< On the clock, with the spans inside them.
};

/// The options of Profiler.
struct ProfilerOptions {
  int64_t max_events = 500'000;  ///< The trace ends after so many events, of 32 bytes each. The table goes on.
};

/// Records the kernels that any thread runs, from its construction until stop() or its destruction. On a GPU it waits
/// for each kernel, to time it. The results may be read at any time.
class Profiler {
 public:
  /// Throws if another profiler is recording.
  explicit Profiler(const ProfilerOptions& options = {});
  ~Profiler();
  Profiler(const Profiler&) = delete;
  Profiler& operator=(const Profiler&) = delete;

  /// Ends the recording. A second call does nothing.
  void stop();

  /// The rows of the table, the longest time first.
  std::vector<ProfileRow> rows() const;
  /// The first `max_rows` of them as text, with the others summed up, and the time spent outside of kernels.
  std::string table(int64_t max_rows = 25) const;
  /// The same two for spans.
  /// @{
  std::vector<SpanRow> spans() const;
  std::string span_table(int64_t max_rows = 25) const;
  /// @}
  /// Writes kernels, spans, threads and memory over time, atomically, in the JSON that Perfetto and Chrome open.
  void save_trace(const std::string& path) const;

 private:
  std::unique_ptr<detail::Recording> recording_;
};

/// Marks its own lifetime on this thread in the trace. It does nothing unless a Profiler is recording at both its ends.
class ProfileSpan {
 public:
  /// Starts the span. Spans nest.
  explicit ProfileSpan(std::string_view name);
  ~ProfileSpan();
  ProfileSpan(const ProfileSpan&) = delete;
  ProfileSpan& operator=(const ProfileSpan&) = delete;

 private:
  std::string name_;
  int64_t start_ = -1;
};

}  // namespace wick
