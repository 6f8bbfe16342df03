// Best-fit allocation from cached segments, with splitting and coalescing.
#include "runtime/allocator.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>

#include "kernels/buffer.h"
#include "runtime/fail.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, size)
#define ASAN_UNPOISON_MEMORY_REGION(address, size)
#endif

namespace wick {
namespace {

constexpr int64_t kPage = 4096;
constexpr int64_t kSmallestSegment = 1 << 20;
constexpr int64_t kLargestSpareSegment = 64 << 20;
constexpr int64_t kLargestRequest = int64_t{1} << 56;

// AddressSanitizer sees an overrun only if a poisoned gap follows each block.
#if defined(__SANITIZE_ADDRESS__)
constexpr int64_t kGap = 64;
#else
constexpr int64_t kGap = 0;
#endif

void* map_pages(int64_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#if defined(MADV_HUGEPAGE)
  madvise(memory, bytes, MADV_HUGEPAGE);  // a matrix's columns cross many small pages
#endif
  return memory;
}

void unmap_pages(void* memory, int64_t bytes) { munmap(memory, bytes); }

}  // namespace

void* CachingAllocator::allocate(int64_t bytes, const void* pool) {
  if (bytes < 0 || bytes > kLargestRequest) throw OutOfMemory(concat("out of memory: wanted ", bytes, " bytes"));
  const int64_t size = kernels::round_up(std::max<int64_t>(bytes, 1) + kGap, alignment_);
  const auto number = reinterpret_cast<uintptr_t>(pool);
  const std::lock_guard lock(mutex_);
  auto best = free_.lower_bound({number, size, nullptr});
  if (best == free_.end() || std::get<uintptr_t>(*best) != number) {
    add_segment(size, number);
    best = free_.lower_bound({number, size, nullptr});
  }

  char* address = std::get<char*>(*best);
  Block& block = blocks_.find(address)->second;
  if (block.size > size) add_free_block(address + size, block.size - size, block.segment, number);
  block.size = size;
  block.entry = free_.extract(best);

  stats_.allocated += size;
  stats_.peak_allocated = std::max(stats_.peak_allocated, stats_.allocated);
  ASAN_UNPOISON_MEMORY_REGION(address, bytes);
  return address;
}

void CachingAllocator::release(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  auto block = blocks_.find(static_cast<char*>(memory));
  stats_.allocated -= block->second.size;
  ASAN_POISON_MEMORY_REGION(memory, block->second.size);

  FreeSet::node_type entry = std::move(block->second.entry);
  if (const auto next = std::next(block); next != blocks_.end()) absorb_if_free(block, next);
  if (block != blocks_.begin()) {
    if (const auto previous = std::prev(block); absorb_if_free(block, previous)) block = previous;
  }
  entry.value() = {block->second.pool, block->second.size, block->first};
  free_.insert(std::move(entry));
}

// Merges two adjacent blocks into the lower one, which is then missing from free_.
bool CachingAllocator::absorb_if_free(Blocks::iterator block, Blocks::iterator neighbour) {
  if (!neighbour->second.is_free() || neighbour->second.segment != block->second.segment) return false;
  free_.erase({neighbour->second.pool, neighbour->second.size, neighbour->first});
  if (neighbour->first < block->first) std::swap(block, neighbour);
  block->second.size += neighbour->second.size;
  blocks_.erase(neighbour);
  return true;
}

// Both nodes are made before either table changes, so that bad_alloc leaves the two in step.
void CachingAllocator::add_free_block(char* address, int64_t size, char* segment, uintptr_t pool) {
  FreeSet entry{{pool, size, address}};
  blocks_.emplace(address, Block{.size = size, .segment = segment, .pool = pool});
  free_.merge(entry);
}

// Segments grow with the total, so that there are few. Pages that are never touched cost nothing.
void CachingAllocator::add_segment(int64_t at_least, uintptr_t pool) {
  const int64_t exact = kernels::round_up(at_least, kPage);
  const auto within_limit = [this](int64_t size) { return limit_ == 0 || stats_.reserved + size <= limit_; };
  const auto acquire = [&](int64_t size) { return within_limit(size) ? source_.acquire(size) : nullptr; };

  int64_t size = std::max(exact, std::clamp(stats_.reserved, kSmallestSegment, kLargestSpareSegment));
  void* segment = acquire(size);
  if (segment == nullptr) {
    give_back_free_segments();
    size = exact;
    segment = acquire(size);
  }
  if (segment == nullptr) {
    throw OutOfMemory(concat("out of memory: wanted ", at_least, " bytes with ", stats_.allocated, " in use, and ",
                             within_limit(size) ? "the system refused" : concat("the limit is ", limit_)));
  }
  try {
    add_free_block(static_cast<char*>(segment), size, static_cast<char*>(segment), pool);
  } catch (...) {
    source_.give_back(segment, size);
    throw;
  }
  ASAN_POISON_MEMORY_REGION(segment, size);
  ++stats_.system_allocations;
  stats_.reserved += size;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.reserved);
}

void CachingAllocator::give_back_free_segments() {
  for (auto it = blocks_.begin(); it != blocks_.end();) {
    const auto current = it++;
    auto& [address, block] = *current;
    const bool whole = address == block.segment && (it == blocks_.end() || it->second.segment != address);
    if (!whole || !block.is_free()) continue;
    ASAN_UNPOISON_MEMORY_REGION(address, block.size);
    source_.give_back(address, block.size);
    stats_.reserved -= block.size;
    free_.erase({block.pool, block.size, address});
    blocks_.erase(current);
  }
}

void CachingAllocator::empty_cache() {
  const std::lock_guard lock(mutex_);
  give_back_free_segments();
}

void CachingAllocator::set_limit(int64_t bytes) {
  if (bytes < 0) fail("set_memory_limit", "the limit cannot be negative: ", bytes);
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
  if (limit_ != 0 && stats_.reserved > limit_) give_back_free_segments();
}

MemoryStats CachingAllocator::stats() const {
  const std::lock_guard lock(mutex_);
  return stats_;
}

void CachingAllocator::reset_peaks() {
  const std::lock_guard lock(mutex_);
  stats_.peak_allocated = stats_.allocated;
  stats_.peak_reserved = stats_.reserved;
}

// It is never destroyed, because static tensors may outlive any static of ours.
CachingAllocator& cpu_allocator() {
  static CachingAllocator* const allocator = [] {
    const auto unlock = [] { cpu_allocator().mutex().unlock(); };
    pthread_atfork([] { cpu_allocator().mutex().lock(); }, unlock, unlock);
    return new CachingAllocator({map_pages, unmap_pages});
  }();
  return *allocator;
}

}  // namespace wick
