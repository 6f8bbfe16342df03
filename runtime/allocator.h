// The caching allocator behind tensors and kernel scratch.
#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "wick/error.h"
#include "wick/host.h"
#include "wick/system.h"

namespace wick {

// A request that an allocator could not meet.
struct Shortage : OutOfMemory {
  Shortage(const std::string& message, int64_t bytes) : OutOfMemory(message), needed(bytes) {}
  int64_t needed;  // what it would have had to hold in all
};

// Takes large segments from the system and cuts blocks from them. Freed blocks merge with free neighbours, so batches
// of changing sizes reuse the same memory. It never writes to that memory, which may therefore be a device's.
class CachingAllocator {
 public:
  // Where segments come from. `acquire` gives aligned memory, or null.
  struct Source {
    void* (*acquire)(int64_t bytes);
    void (*give_back)(void* segment, int64_t bytes);
    bool divisible = false;  // whether give_back takes any run of whole pages, and not just what acquire gave
  };

  static constexpr int64_t kAlignment = 64;

  explicit CachingAllocator(Source source, int64_t alignment = kAlignment) : source_(source), alignment_(alignment) {}
  ~CachingAllocator() { empty_cache(); }

  // Throws Shortage, and then nothing has changed but that the cache is empty. A segment serves only one `pool`,
  // which on a GPU is a stream.
  void* allocate(int64_t bytes, const void* pool = nullptr);
  void release(void* memory) noexcept;

  void empty_cache();
  void set_limit(int64_t bytes);
  int64_t limit() const;
  // Later requests go straight to `host`, unless that is empty.
  void set_host(const Allocator& host);
  MemoryStats stats() const;
  void reset_peaks();

  // Held across fork(), so that the child finds the tables whole.
  std::mutex& mutex() { return mutex_; }

 private:
  using FreeSet = std::set<std::tuple<uintptr_t, int64_t, char*>>;  // by pool, size and address

  struct Block {
    int64_t size = 0;
    char* segment = nullptr;  // null if the source is divisible, as any two blocks that touch may then merge
    uintptr_t pool = 0;
    FreeSet::node_type entry;  // its entry of free_ while it is in use, so that release() allocates nothing
    bool is_free() const { return entry.empty(); }
  };
  using Blocks = std::map<char*, Block>;

  // A small block that was cut lately. Once freed it stays as it is, for the next request of its size, which so needs
  // none of the tables. They count it as in use.
  struct Recent {
    void* address = nullptr;
    int32_t size = 0;
    bool is_free = false;
  };

  struct Borrowed {
    int64_t size = 0;
    Allocator from;
  };

  // How to meet a request from the cache.
  struct Policy {
    int64_t segment;        // the size of a new segment, if there is room
    int64_t largest_block;  // a larger one is the last resort
    bool splits;            // a block up to that size
  };

  Policy policy_for(int64_t size) const;
  void* take_recent(int64_t size);
  void forget(Recent& recent);
  void* cut_block(int64_t size, uintptr_t pool);
  int64_t merge_block(void* memory);
  void* borrow(int64_t size);
  [[noreturn]] void refuse(int64_t size, int64_t growth) const;
  bool make_room(int64_t bytes);
  void note_reserved(int64_t bytes);
  void add_free_block(char* address, int64_t size, char* segment, uintptr_t pool);
  void add_segment(int64_t at_least, int64_t wished, uintptr_t pool);
  void shrink_to(int64_t reserved);
  void give_back(Blocks::iterator block);
  bool absorb_if_free(Blocks::iterator block, Blocks::iterator neighbour);

  Source source_;
  int64_t alignment_;
  mutable std::mutex mutex_;
  Blocks blocks_;
  FreeSet free_;
  Recent recent_[32];
  size_t next_recent_ = 0;  // the one to replace
  Allocator host_;
  std::map<void*, Borrowed> borrowed_;
  MemoryStats stats_;
  int64_t limit_ = 0;
};

CachingAllocator& cpu_allocator();

}  // namespace wick
