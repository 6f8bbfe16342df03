// What a kernel gets from its caller: threads and scratch memory.
#pragma once

#include <cstdint>

#include "kernels/buffer.h"

namespace wick::kernels {

// The ways to implement a kernel, fastest first. A kernel has the reference and any of the others.
enum class Backend : uint8_t { kAvx2, kEigen, kReference, kAutomatic };

// One piece of parallel work: a reference to a callable, without std::function's allocation.
struct Job {
  void (*run)(const void* closure, int64_t task, int worker);
  const void* closure;
};

class Context {
 public:
  // An upper bound on the `worker` numbers that tasks see. Results must not depend on it.
  virtual int workers() const = 0;
  // Runs tasks 0 to count - 1 in any order and waits for them. Tasks do not throw, allocate or start more tasks.
  virtual void run(int64_t count, Job job) const = 0;
  // Memory aligned to 64 bytes: use it through Scratch. It throws when there is none.
  virtual void* allocate(int64_t bytes) const = 0;
  virtual void release(void* memory) const noexcept = 0;
  // The variant that the user asked for.
  virtual Backend preferred() const = 0;

  // Calls body(task, worker) for each task. No two running tasks have the same `worker`.
  template <class Body>
  WICK_INLINE void parallel_for(int64_t count, const Body& body) const {
    run(count, {[](const void* f, int64_t task, int worker) { (*static_cast<const Body*>(f))(task, worker); }, &body});
  }

  // Calls body(begin, end) for consecutive ranges of `grain` items. The ranges depend on the arguments alone.
  template <class Body>
  WICK_INLINE void parallel_ranges(int64_t count, int64_t grain, const Body& body) const {
    parallel_for(ceil_div(count, grain),
                 [&](int64_t task, int /*worker*/) { body(task * grain, smaller(count, (task + 1) * grain)); });
  }

 protected:
  Context() = default;
  ~Context() = default;
};

// How many elements of a memory-bound kernel are worth a task: a few microseconds.
inline constexpr int64_t kTaskElements = 16384;

// The grain that gives each task about kTaskElements.
WICK_INLINE int64_t rows_per_task(int64_t row_length) { return ceil_div(kTaskElements, larger(row_length, 1)); }

// Uninitialized working memory for the length of one kernel call.
template <class T>
class Scratch {
 public:
  WICK_INLINE Scratch(const Context& context, int64_t count)
      : context_(context), data_(static_cast<T*>(context.allocate(count * static_cast<int64_t>(sizeof(T))))) {}
  WICK_INLINE ~Scratch() { context_.release(data_); }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  WICK_INLINE T* data() const { return data_; }
  WICK_INLINE T& operator[](int64_t i) const { return data_[i]; }

 private:
  const Context& context_;
  T* data_;
};

}  // namespace wick::kernels
