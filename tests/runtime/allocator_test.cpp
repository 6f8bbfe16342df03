// The caching allocator.
#include "runtime/allocator.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <random>
#include <set>

#include "tests/support/check.h"
#include "wick/ops.h"

namespace wick {
namespace {

constexpr CachingAllocator::Source kHeap{
    [](int64_t bytes) { return std::aligned_alloc(CachingAllocator::kAlignment, bytes); },
    [](void* segment, int64_t /*bytes*/) { std::free(segment); }};

TEST_CASE("random requests get aligned blocks that never overlap, and all memory comes back") {
  struct Held {
    char* data;
    size_t bytes;
    char mark;
  };
  CachingAllocator allocator(kHeap);
  std::mt19937 random(1);
  std::vector<Held> held;
  for (int step = 0; step < 5000 || !held.empty(); ++step) {
    if (step < 5000 && (held.empty() || random() % 100 < 52)) {
      const size_t bytes = random() % (size_t{1} << (random() % 18));
      held.push_back(
          {static_cast<char*>(allocator.allocate(static_cast<int64_t>(bytes))), bytes, static_cast<char>(step)});
      REQUIRE(reinterpret_cast<uintptr_t>(held.back().data) % CachingAllocator::kAlignment == 0);
      std::memset(held.back().data, held.back().mark, bytes);
    } else {
      std::swap(held[random() % held.size()], held.back());
      const Held& block = held.back();
      REQUIRE(std::string_view(block.data, block.bytes) == std::string(block.bytes, block.mark));
      allocator.release(block.data);
      held.pop_back();
    }
    if (step % 1000 == 0) allocator.empty_cache();
  }
  CHECK(allocator.stats().allocated == 0);
  allocator.empty_cache();
  CHECK(allocator.stats().reserved == 0);
}

TEST_CASE("small blocks that wait for a request of their size give way to a large one, and to a limit") {
  CachingAllocator allocator(
      {[](int64_t bytes) { return mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); },
       [](void* pages, int64_t bytes) { munmap(pages, bytes); }, /*divisible=*/true});
  const auto scatter = [&](int64_t count) {
    std::vector<void*> blocks(count);
    for (int64_t i = 0; i < count; ++i) blocks[i] = allocator.allocate(1000 * (1 + i % 7));
    CHECK(std::set(blocks.begin(), blocks.end()).size() == blocks.size());
    for (void* block : blocks) allocator.release(block);
    CHECK(allocator.stats().allocated == 0);
  };
  for (const int64_t count : {5, 20, 100, 20}) scatter(count);
  const int64_t reserved = allocator.stats().reserved;
  allocator.release(allocator.allocate(reserved - 1000));
  CHECK(allocator.stats().system_allocations == 1);

  scatter(20);
  void* kept = allocator.allocate(1000);
  allocator.set_limit(reserved);
  allocator.release(kept);
  allocator.release(allocator.allocate(reserved - 1000));
  CHECK(allocator.stats().peak_reserved == reserved);
  CHECK(allocator.stats().allocated == 0);
  allocator.empty_cache();
  CHECK(allocator.stats().reserved == 0);
}

TEST_CASE("a large block is split for small requests, which merge again when freed") {
  CachingAllocator allocator(kHeap);
  allocator.release(allocator.allocate(8 << 20));
  void* pieces[] = {allocator.allocate(1 << 20), allocator.allocate(3 << 20), allocator.allocate(2 << 20)};
  for (const int i : {0, 2, 1}) allocator.release(pieces[i]);
  allocator.release(allocator.allocate(8 << 20));
  CHECK(allocator.stats().system_allocations == 1);
}

TEST_CASE("the memory limit gives up the cache first, then fails and leaves everything usable") {
  empty_cache();
  const int64_t limit = memory_stats().reserved + (10 << 20);
  set_memory_limit(limit);
  reset_peak_memory_stats();
  empty(6 << 20, kUInt8);
  const Tensor kept = ones(8 << 20, kUInt8);
  test::check_throws([] { empty(4 << 20, kUInt8); }, "and the limit is " + std::to_string(limit));
  CHECK((kept[5] + 1).item<int64_t>() == 2);
  CHECK(memory_stats().peak_reserved <= limit);
  set_memory_limit(0);
}

TEST_CASE("small blocks that outlive large ones do not keep the room that those had") {
  constexpr int64_t kLimit = 32 << 20;
  const auto check = [](CachingAllocator& allocator) {
    allocator.empty_cache();
    const int64_t limit = allocator.stats().reserved + kLimit;
    allocator.set_limit(limit);
    allocator.reset_peaks();
    std::vector<void*> small;
    std::vector<void*> large;
    for (int i = 0; i < 28; ++i) {
      large.push_back(allocator.allocate((1 << 20) + 1000 * i));
      small.push_back(std::memset(allocator.allocate(3000), i, 3000));
    }
    for (void* block : large) allocator.release(block);
    allocator.release(std::memset(allocator.allocate(kLimit - (1 << 20)), 0xFF, kLimit - (1 << 20)));
    for (char i = 0; void* block : small) {
      CHECK(std::string_view(static_cast<char*>(block), 3000) == std::string(3000, i++));
      allocator.release(block);
    }
    CHECK(allocator.stats().peak_reserved <= limit);
    allocator.set_limit(0);
  };
  CachingAllocator whole_segments(kHeap);  // as on a GPU
  check(whole_segments);
  check(cpu_allocator());
}

TEST_CASE("under random requests the limit holds, and refuses only when it is nearly used up") {
  empty_cache();
  const MemoryStats before = memory_stats();
  const int64_t limit = before.reserved + (16 << 20);
  set_memory_limit(limit);
  reset_peak_memory_stats();
  std::mt19937 random(2);
  std::vector<Tensor> held;
  int refusals = 0;
  for (int step = 0; step < 3000; ++step) {
    const auto bytes = static_cast<int64_t>(1 + random() % (size_t{1} << (random() % 23)));
    try {
      held.push_back(empty(bytes, kUInt8));
      held.back().data_ptr<uint8_t>()[0] = held.back().data_ptr<uint8_t>()[bytes - 1] =
          static_cast<uint8_t>(bytes % 251);
    } catch (const OutOfMemory&) {
      ++refusals;
      const int64_t page_ends = 2 * (std::ssize(held) + 1) * sysconf(_SC_PAGESIZE);
      REQUIRE(memory_stats().allocated - before.allocated + bytes + page_ends > 16 << 20);
    }
    while (held.size() > 64) {
      std::swap(held[random() % held.size()], held.back());
      const auto* data = held.back().data_ptr<uint8_t>();
      REQUIRE(data[0] == held.back().numel() % 251);
      REQUIRE(data[held.back().numel() - 1] == data[0]);
      held.pop_back();
    }
  }
  CHECK(refusals > 10);
  CHECK(memory_stats().peak_reserved <= limit);
  CHECK(memory_limit() == limit);
  set_memory_limit(0);
  held.clear();
  empty_cache();
  CHECK(memory_stats().reserved == before.reserved);
}

}  // namespace
}  // namespace wick
