// The counts that /metrics shows for each model.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace wick::serve {

using Count = std::atomic<int64_t>;
using Clock = std::chrono::steady_clock;

inline int64_t microseconds_since(Clock::time_point start) {
  return std::chrono::duration_cast<std::chrono::microseconds>(Clock::now() - start).count();
}

// The durations are sums over requests, in microseconds.
struct Metrics {
  Count successes = 0;
  Count failures = 0;
  Count inferences = 0;  // rows of batches, or sequences
  Count executions = 0;  // batches, or steps of a language model
  Count pending = 0;
  Count request_time = 0;
  Count queue_time = 0;
  Count input_time = 0;
  Count infer_time = 0;
  Count output_time = 0;

  // Of a language model.
  Count running = 0;
  Count generated_tokens = 0;
  Count read_tokens = 0;
  Count kept_cache_bytes = 0;
  Count adapters_held = 0;
  Count adapter_loads = 0;
};

// Counts a request when it ends: as a failure, unless succeed() was called.
class CountedRequest {
 public:
  explicit CountedRequest(Metrics& metrics) : metrics_(metrics) {}
  ~CountedRequest() { metrics_.failures += succeeded_ ? 0 : 1; }
  CountedRequest(const CountedRequest&) = delete;
  CountedRequest& operator=(const CountedRequest&) = delete;

  void succeed() {
    succeeded_ = true;
    ++metrics_.successes;
    metrics_.request_time += microseconds_since(start_);
  }

 private:
  Metrics& metrics_;
  Clock::time_point start_ = Clock::now();
  bool succeeded_ = false;
};

// How often a request that waits for a model looks whether its client is still there.
inline constexpr std::chrono::milliseconds kClientCheckInterval{20};

}  // namespace wick::serve
