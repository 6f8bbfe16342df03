// Times kernels and their tasks. Each call gathers its events alone, and then adds them to the recording under a lock.
#include "wick/profiler.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <mutex>
#include <utility>

#include "kernels/kernel.h"
#include "runtime/autograd/graph.h"
#include "runtime/autograd/recomputation.h"
#include "runtime/fail.h"
#include "runtime/profiler/recording.h"
#include "runtime/watch.h"
#include "wick/cuda.h"
#include "wick/system.h"

namespace wick {
namespace {

using Kind = TraceEvent::Kind;

std::mutex mutex;  // guards `current` and all recordings
Recording* current = nullptr;

int64_t now() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

int thread_number() {
  static std::atomic<int> threads = 0;
  thread_local const int number = ++threads;
  return number;
}

// The context of a kernel that is being timed. It passes all on to the device's, and takes notes.
class WatchedContext final : public kernels::Context {
 public:
  WatchedContext(const kernels::Context& inner, Device device) : inner_(inner), device_(device), shares_(workers()) {
    events.reserve(kUsualEvents);
  }

  int workers() const override { return inner_.workers(); }
  kernels::Backend preferred() const override { return inner_.preferred(); }
  bool supports(kernels::Backend backend) const override { return inner_.supports(backend); }
  const kernels::Gpu* gpu() const override { return inner_.gpu(); }
  void release(void* memory) const noexcept override { inner_.release(memory); }

  void* allocate(int64_t bytes) const override {
    void* memory = inner_.allocate(bytes);
    read_memory();
    return memory;
  }

  void announce(kernels::Backend backend, const char* algorithm) const override {
    backend_ = backend;
    algorithm_ = algorithm;
  }

  void run(int64_t count, kernels::Job job) const override {
    const auto timed = [&](int64_t task, int worker) {
      TraceEvent& share = shares_[worker].event;
      if (share.start == 0) share = {.kind = Kind::kTasks, .thread = thread_number(), .start = now()};
      job.run(job.closure, task, worker);
      share.value = now() - share.start;
    };
    inner_.parallel_for(count, timed);
    for (Share& share : shares_) {
      if (share.event.start != 0 && share.event.thread != thread_number()) add(share.event);
      share.event.start = 0;
    }
  }

  void read_memory() const {
    const MemoryStats memory = memory_stats(device_);
    const int64_t time = now();
    add({.kind = Kind::kAllocated, .start = time, .value = memory.allocated});
    add({.kind = Kind::kReserved, .start = time, .value = memory.reserved});
  }

  std::string variant() const {
    return algorithm_ == nullptr ? to_string(backend_) : concat(to_string(backend_), "-", algorithm_);
  }

  mutable std::vector<TraceEvent> events;

 private:
  static constexpr size_t kUsualEvents = 16;

  struct alignas(64) Share {
    TraceEvent event{};
  };

  void add(const TraceEvent& event) const noexcept {
    try {
      events.push_back(event);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the kernel is half done, and must go on
    }
  }

  const kernels::Context& inner_;
  Device device_;
  mutable std::vector<Share> shares_;
  mutable kernels::Backend backend_ = kernels::Backend::kAutomatic;
  mutable const char* algorithm_ = nullptr;
};

// Calls add(recording) if what began at `start` belongs to the present one. Running out of memory costs only events.
template <class Add>
void record(int64_t start, const Add& add) noexcept {
  const std::lock_guard lock(mutex);
  if (current == nullptr || start < current->start) return;
  try {
    add(*current);
  } catch (const std::bad_alloc&) {
    ++current->dropped_events;
  }
}

void add_event(Recording& recording, const TraceEvent& event) {
  if (event.kind == Kind::kAllocated || event.kind == Kind::kReserved) {
    if (std::exchange(recording.last_readings[{event.label, event.kind}], event.value) == event.value) return;
  }
  if (std::ssize(recording.events) < recording.max_events) return recording.events.push_back(event);
  ++recording.dropped_events;
}

// The place in `items` of the one with this key, which make() gives if it is new.
template <class Item, class Make>
int64_t index_of(std::string_view key, std::map<std::string, int64_t, std::less<>>& indices, std::vector<Item>& items,
                 const Make& make) {
  if (const auto found = indices.find(key); found != indices.end()) return found->second;
  items.push_back(make());
  return indices[std::string(key)] = std::ssize(items) - 1;
}

int64_t index_of_name(Recording& recording, std::string_view name) {
  return index_of(name, recording.name_indices, recording.names, [&] { return std::string(name); });
}

std::string op_name(const KernelCall& call) {
  if (is_recomputing()) return concat(call.op, " recomputed");
  const Node* node = running_node();
  return node == nullptr ? call.op : node->is_leaf ? "add to grad" : node->name + " backward";
}

void run_watched(const KernelCall& call, const kernels::Context& context) {
  const auto wait = [&] {
    if (call.device.is_cuda()) cuda::current_stream(call.device).synchronize();
  };
  const WatchedContext watched(context, call.device);
  wait();
  watched.read_memory();
  const int64_t start = now();
  call.run(call, watched);
  wait();
  const int64_t duration = now() - start;
  watched.read_memory();

  const kernels::Cost cost = call.cost(call);
  record(start, [&](Recording& recording) {
    const ProfileRow blank = {op_name(call), call.name, watched.variant()};
    const int64_t index = index_of(concat(blank.op, '\0', blank.kernel, '\0', blank.variant), recording.row_indices,
                                   recording.rows, [&]() -> const ProfileRow& { return blank; });
    ProfileRow& row = recording.rows[index];
    ++row.calls;
    row.seconds += static_cast<double>(duration) / 1e9;
    row.operations += cost.operations;
    row.bytes += cost.bytes;

    add_event(recording, {Kind::kKernel, thread_number(), index, start, duration});
    const int64_t device = index_of_name(recording, call.device.str());
    for (TraceEvent& event : watched.events) {
      event.label = event.kind == Kind::kTasks ? index : device;
      add_event(recording, event);
    }
  });
}

void end_span(std::string_view name, int64_t start) noexcept {
  const int64_t duration = now() - start;
  record(start, [&](Recording& recording) {
    const int64_t index =
        index_of(name, recording.span_indices, recording.spans, [&] { return SpanRow{std::string(name)}; });
    ++recording.spans[index].calls;
    recording.spans[index].seconds += static_cast<double>(duration) / 1e9;
    add_event(recording, {Kind::kSpan, thread_number(), index_of_name(recording, name), start, duration});
  });
}

constexpr ProfilerHooks kHooks = {run_watched, now, end_span};

template <class Row>
std::vector<Row> longest_first(std::vector<Row> rows) {
  std::sort(rows.begin(), rows.end(), [](const Row& a, const Row& b) { return a.seconds > b.seconds; });
  return rows;
}

double seconds_of(const Recording& recording) {
  return static_cast<double>((recording.end != 0 ? recording.end : now()) - recording.start) / 1e9;
}

}  // namespace

Profiler::Profiler(const ProfilerOptions& options) : recording_(std::make_unique<Recording>()) {
  if (options.max_events < 0) fail("Profiler", "max_events cannot be negative: ", options.max_events);
  const auto unlock = [] { mutex.unlock(); };
  [[maybe_unused]] static const int registered = pthread_atfork([] { mutex.lock(); }, unlock, unlock);

  const std::lock_guard lock(mutex);
  if (current != nullptr) fail("Profiler", "another profiler is recording; stop() it first");
  recording_->max_events = options.max_events;
  recording_->start = now();
  current = recording_.get();
  profiler_hooks = &kHooks;
}

Profiler::~Profiler() { stop(); }

void Profiler::stop() {
  const std::lock_guard lock(mutex);
  if (current != recording_.get()) return;
  profiler_hooks = nullptr;
  current = nullptr;
  recording_->end = now();
}

std::vector<ProfileRow> Profiler::rows() const {
  const std::lock_guard lock(mutex);
  return longest_first(recording_->rows);
}

std::string Profiler::table(int64_t max_rows) const {
  if (max_rows < 1) fail("Profiler::table", "max_rows must be positive, got ", max_rows);
  const std::lock_guard lock(mutex);
  return format_table(longest_first(recording_->rows), max_rows, seconds_of(*recording_), recording_->dropped_events);
}

std::vector<SpanRow> Profiler::spans() const {
  const std::lock_guard lock(mutex);
  return longest_first(recording_->spans);
}

std::string Profiler::span_table(int64_t max_rows) const {
  if (max_rows < 1) fail("Profiler::span_table", "max_rows must be positive, got ", max_rows);
  const std::lock_guard lock(mutex);
  return format_table(longest_first(recording_->spans), max_rows, seconds_of(*recording_));
}

void Profiler::save_trace(const std::string& path) const {
  const std::lock_guard lock(mutex);
  write_trace(*recording_, path);
}

}  // namespace wick
