// What a host program can supply in place of wick's own: the CPU's memory and its threads. Both are plain function
// pointers with a pointer of the host's, and neither may throw or call wick. docs/embedding.md describes them.
#pragma once

#include <cstddef>

namespace wick {

/// A source of memory for the CPU's tensors and kernel scratch. wick calls it from any thread, but one call at a time.
struct Allocator {
  /// Gives `bytes`, a positive multiple of `alignment`, at an address that is one too. Null becomes OutOfMemory.
  void* (*allocate)(void* user, size_t bytes, size_t alignment) = nullptr;
  /// Takes back what `allocate` gave, with the same `bytes`.
  void (*release)(void* user, void* memory, size_t bytes) = nullptr;
  void* user = nullptr;  ///< Passed to both as it is.
};

/// Sends each later request to `allocator`, with no cache in between. The limit and the statistics still apply. Memory
/// goes back to where it came from, so an allocator must outlive its tensors. An empty one restores wick's own.
void set_allocator(const Allocator& allocator);

/// A way to run an op's work on the host's threads.
struct Executor {
  /// Calls `work(job, i)` once for each i from 0 to `count` - 1, and returns when all those calls have. They never wait
  /// for each other, so any threads and any order will do. `count` is from 2 to get_num_threads(). Each thread that
  /// runs an op calls this, also several at once.
  void (*run)(void* user, int count, void (*work)(void* job, int i), void* job) = nullptr;
  void* user = nullptr;  ///< Passed to `run` as it is.
};

/// Makes later ops use `executor` in place of wick's thread pool. Results keep their bits. An op that is running may
/// still call the one before. An empty one restores the pool.
void set_executor(const Executor& executor);

}  // namespace wick
