// The caching allocator behind tensors and kernel scratch.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <tuple>
#include <utility>

#include "wick/system.h"

namespace wick {

// Takes large segments from the system and cuts blocks from them. Freed blocks merge with free neighbours, so batches
// of changing sizes reuse the same memory. It never writes to that memory, which may therefore be a device's.
class CachingAllocator {
 public:
  // Where segments come from. `acquire` gives aligned memory, or null.
  struct Source {
    void* (*acquire)(int64_t bytes);
    void (*give_back)(void* segment, int64_t bytes);
  };

  static constexpr int64_t kAlignment = 64;

  explicit CachingAllocator(Source source, int64_t alignment = kAlignment) : source_(source), alignment_(alignment) {}
  ~CachingAllocator() { empty_cache(); }

  // Throws OutOfMemory, and then nothing has changed but that the cache is empty. A segment serves only one `pool`,
  // which on a GPU is a stream.
  void* allocate(int64_t bytes, const void* pool = nullptr);
  void release(void* memory) noexcept;

  void empty_cache();
  void set_limit(int64_t bytes);
  MemoryStats stats() const;
  void reset_peaks();

  // Held across fork(), so that the child finds the tables whole.
  std::mutex& mutex() { return mutex_; }

 private:
  using FreeSet = std::set<std::tuple<uintptr_t, int64_t, char*>>;  // by pool, size and address

  struct Block {
    int64_t size = 0;
    char* segment = nullptr;
    uintptr_t pool = 0;
    FreeSet::node_type entry;  // its entry of free_ while it is in use, so that release() allocates nothing
    bool is_free() const { return entry.empty(); }
  };
  using Blocks = std::map<char*, Block>;

  void add_free_block(char* address, int64_t size, char* segment, uintptr_t pool);
  void add_segment(int64_t at_least, uintptr_t pool);
  void give_back_free_segments();
  bool absorb_if_free(Blocks::iterator block, Blocks::iterator neighbour);

  Source source_;
  int64_t alignment_;
  mutable std::mutex mutex_;
  Blocks blocks_;
  FreeSet free_;
  MemoryStats stats_;
  int64_t limit_ = 0;
};

CachingAllocator& cpu_allocator();

}  // namespace wick
