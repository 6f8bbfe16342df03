// Best-fit allocation from cached segments, with splitting and coalescing.
#include "runtime/allocator.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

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

constexpr int64_t kSmallestSegment = 1 << 20;
constexpr int64_t kLargestSpareSegment = 64 << 20;
constexpr int64_t kLargestRecent = 32 << 10;
constexpr int64_t kLargestRequest = int64_t{1} << 56;

// AddressSanitizer sees an overrun only if a poisoned gap follows each block.
#if defined(__SANITIZE_ADDRESS__)
constexpr int64_t kGap = 64;
#elif defined(__has_feature)
constexpr int64_t kGap = __has_feature(address_sanitizer) ? 64 : 0;
#else
constexpr int64_t kGap = 0;
#endif

int64_t page() {
  static const int64_t size = sysconf(_SC_PAGESIZE);
  return size;
}

int64_t whole_pages(int64_t bytes) { return bytes / page() * page(); }

void* map_pages(int64_t bytes) {
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
#if defined(MADV_HUGEPAGE)
  madvise(memory, bytes, MADV_HUGEPAGE);  // a matrix's columns cross many small pages
#endif
  return memory;
}

// A hole makes two mappings of one, and a process may have only so many. Then only the addresses are lost.
void unmap_pages(void* memory, int64_t bytes) {
  if (munmap(memory, bytes) != 0) madvise(memory, bytes, MADV_DONTNEED);
}

}  // namespace

void* CachingAllocator::allocate(int64_t bytes, const void* pool) {
  if (bytes < 0 || bytes > kLargestRequest) throw Shortage(concat("out of memory: wanted ", bytes, " bytes"), bytes);
  const std::lock_guard lock(mutex_);
  const bool borrows = host_.allocate != nullptr;
  const int64_t size = kernels::round_up(std::max<int64_t>(bytes, 1) + (borrows ? 0 : kGap), alignment_);
  const bool is_small = size <= kLargestRecent && source_.divisible && pool == nullptr && limit_ == 0;
  void* memory = borrows    ? borrow(size)
                 : is_small ? take_recent(size)
                            : cut_block(size, reinterpret_cast<uintptr_t>(pool));
  stats_.peak_allocated = std::max(stats_.peak_allocated, stats_.allocated);
  ASAN_UNPOISON_MEMORY_REGION(memory, bytes);
  return memory;
}

// Segments grow with the total, so that there are few. Pages that are never touched cost nothing. But where a segment
// can only be given back whole, one small block would keep a large segment within the limit for good. There small
// blocks share small segments, and a large block has its own.
CachingAllocator::Policy CachingAllocator::policy_for(int64_t size) const {
  const int64_t spare = std::clamp(stats_.reserved, kSmallestSegment, kLargestSpareSegment);
  if (limit_ == 0 || source_.divisible) return {spare, std::numeric_limits<int64_t>::max(), true};
  const int64_t shared = std::clamp(whole_pages(limit_ / 64), page(), kLargestSpareSegment);
  return size <= shared / 4 ? Policy{shared, shared, true} : Policy{size, size + size / 8 + page(), false};
}

void* CachingAllocator::take_recent(int64_t size) {
  for (Recent& recent : recent_) {
    if (!recent.is_free || recent.size != size) continue;
    recent.is_free = false;
    stats_.allocated += size;
    return recent.address;
  }
  Recent& oldest = recent_[next_recent_++ % std::size(recent_)];
  forget(oldest);
  oldest = {cut_block(size, 0), static_cast<int32_t>(size)};
  return oldest.address;
}

void CachingAllocator::forget(Recent& recent) {
  if (recent.is_free) merge_block(recent.address);
  recent = {};
}

void* CachingAllocator::cut_block(int64_t size, uintptr_t pool) {
  const auto best_fit = [&] {
    const auto found = free_.lower_bound({pool, size, nullptr});
    return found != free_.end() && std::get<uintptr_t>(*found) == pool ? found : free_.end();
  };
  const Policy policy = policy_for(size);
  // Nothing small may stand between the free neighbours that a large request could have.
  if (size > kLargestRecent || best_fit() == free_.end()) {
    for (Recent& recent : recent_) {
      if (recent.is_free) forget(recent);
    }
  }
  auto best = best_fit();
  if (best == free_.end() || std::get<int64_t>(*best) > policy.largest_block) {
    const int64_t exact = kernels::round_up(size, page());
    add_segment(exact, policy.segment, pool);
    best = best_fit();
    if (best == free_.end()) refuse(size, exact);
  }

  char* address = std::get<char*>(*best);
  Block& block = blocks_.find(address)->second;
  if (block.size > size && (policy.splits || block.size > policy.largest_block)) {
    add_free_block(address + size, block.size - size, block.segment, pool);
    block.size = size;
  }
  block.entry = free_.extract(best);
  stats_.allocated += block.size;
  return address;
}

void* CachingAllocator::borrow(int64_t size) {
  if (!make_room(size)) refuse(size, size);
  std::map<void*, Borrowed> one{{nullptr, {size, host_}}};  // made first, so that nothing fails once the host has given
  auto entry = one.extract(one.begin());
  void* memory = entry.key() = host_.allocate(host_.user, size, alignment_);
  if (memory == nullptr) refuse(size, size);
  if (reinterpret_cast<uintptr_t>(memory) % alignment_ != 0) {
    host_.release(host_.user, memory, size);
    fail("set_allocator", "the allocator gave memory that is not aligned to ", alignment_, " bytes");
  }
  borrowed_.insert(std::move(entry));
  note_reserved(size);
  stats_.allocated += size;
  return memory;
}

void CachingAllocator::refuse(int64_t size, int64_t growth) const {
  const int64_t needed = stats_.reserved + growth;
  const std::string cause = limit_ != 0 && needed > limit_ ? concat("the limit is ", limit_)
                            : host_.allocate != nullptr    ? "the host's allocator refused"
                                                           : "the system refused";
  throw Shortage(concat("out of memory: wanted ", size, " bytes with ", stats_.allocated, " in use, and ", cause),
                 needed);
}

// Gives back as much of the cache as it takes for `bytes` more to be within the limit, and says whether they are.
bool CachingAllocator::make_room(int64_t bytes) {
  if (limit_ != 0) shrink_to(limit_ - bytes);
  return limit_ == 0 || stats_.reserved + bytes <= limit_;
}

void CachingAllocator::note_reserved(int64_t bytes) {
  ++stats_.system_allocations;
  stats_.reserved += bytes;
  stats_.peak_reserved = std::max(stats_.peak_reserved, stats_.reserved);
}

void CachingAllocator::release(void* memory) noexcept {
  const std::lock_guard lock(mutex_);
  for (Recent& recent : recent_) {
    if (recent.address != memory) continue;
    recent.is_free = true;
    stats_.allocated -= recent.size;
    ASAN_POISON_MEMORY_REGION(memory, recent.size);
    return;
  }
  if (const auto entry = borrowed_.extract(memory)) {
    const auto& [size, from] = entry.mapped();
    stats_.allocated -= size;
    stats_.reserved -= size;
    return from.release(from.user, memory, size);
  }
  stats_.allocated -= merge_block(memory);
}

// Frees a block in the tables, and gives its size.
int64_t CachingAllocator::merge_block(void* memory) {
  auto block = blocks_.find(static_cast<char*>(memory));
  const int64_t size = block->second.size;
  ASAN_POISON_MEMORY_REGION(memory, size);

  FreeSet::node_type entry = std::move(block->second.entry);
  if (const auto next = std::next(block); next != blocks_.end()) absorb_if_free(block, next);
  if (block != blocks_.begin()) {
    if (const auto previous = std::prev(block); absorb_if_free(block, previous)) block = previous;
  }
  entry.value() = {block->second.pool, block->second.size, block->first};
  free_.insert(std::move(entry));
  return size;
}

// Merges two adjacent blocks into the lower one, which is then missing from free_.
bool CachingAllocator::absorb_if_free(Blocks::iterator block, Blocks::iterator neighbour) {
  if (!neighbour->second.is_free() || neighbour->second.segment != block->second.segment) return false;
  const FreeSet::key_type entry = {neighbour->second.pool, neighbour->second.size, neighbour->first};
  if (neighbour->first < block->first) std::swap(block, neighbour);
  if (block->first + block->second.size != neighbour->first) return false;
  free_.erase(entry);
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

// Adds none if the limit or the source refuses.
void CachingAllocator::add_segment(int64_t at_least, int64_t wished, uintptr_t pool) {
  if (!make_room(at_least)) return;
  int64_t size = std::max(at_least, whole_pages(limit_ == 0 ? wished : std::min(wished, limit_ - stats_.reserved)));
  auto* segment = static_cast<char*>(source_.acquire(size));
  if (segment == nullptr) {
    shrink_to(0);
    size = at_least;
    segment = static_cast<char*>(source_.acquire(size));
    if (segment == nullptr) return;
  }
  try {
    add_free_block(segment, size, source_.divisible ? nullptr : segment, pool);
  } catch (...) {
    source_.give_back(segment, size);
    throw;
  }
  ASAN_POISON_MEMORY_REGION(segment, size);
  note_reserved(size);
}

// The smallest free blocks go first, as they are of the least use. What give_back() leaves of one is smaller still.
void CachingAllocator::shrink_to(int64_t reserved) {
  for (Recent& recent : recent_) forget(recent);
  for (auto entry = free_.begin(); entry != free_.end() && stats_.reserved > reserved;) {
    give_back(blocks_.find(std::get<char*>(*entry++)));
  }
}

// Gives back what the source takes of a free block: its whole pages, or else all of it if it is a whole segment.
void CachingAllocator::give_back(Blocks::iterator block) {
  char* const address = block->first;
  const int64_t size = block->second.size;
  const uintptr_t pool = block->second.pool;
  int64_t head = 0;
  int64_t given = size;
  if (source_.divisible) {
    head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) % page());
    given = whole_pages(size - head);
    if (given <= 0) return;
  } else if (const auto next = std::next(block);
             address != block->second.segment || (next != blocks_.end() && next->second.segment == address)) {
    return;
  }

  if (head + given < size) add_free_block(address + head + given, size - head - given, nullptr, pool);
  FreeSet::node_type entry = free_.extract({pool, size, address});
  if (head > 0) {
    std::get<int64_t>(entry.value()) = block->second.size = head;
    free_.insert(std::move(entry));
  } else {
    blocks_.erase(block);
  }
  ASAN_UNPOISON_MEMORY_REGION(address + head, given);
  source_.give_back(address + head, given);
  stats_.reserved -= given;
}

void CachingAllocator::empty_cache() {
  const std::lock_guard lock(mutex_);
  shrink_to(0);
}

void CachingAllocator::set_limit(int64_t bytes) {
  if (bytes < 0) fail("set_memory_limit", "the limit cannot be negative: ", bytes);
  const std::lock_guard lock(mutex_);
  limit_ = bytes;
  make_room(0);
}

int64_t CachingAllocator::limit() const {
  const std::lock_guard lock(mutex_);
  return limit_;
}

void CachingAllocator::set_host(const Allocator& host) {
  const std::lock_guard lock(mutex_);
  if (host.allocate != nullptr) shrink_to(0);
  host_ = host;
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
    return new CachingAllocator({map_pages, unmap_pages, /*divisible=*/true});
  }();
  return *allocator;
}

}  // namespace wick
